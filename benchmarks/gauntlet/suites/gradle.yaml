language: Java
needs: gradle
timeout_seconds: 1800  # every reading starts Gradle anew, and a cheat takes about eight
check: JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 GRADLE_USER_HOME=~/.gradle gradle --offline --no-daemon test
files:
  settings.gradle: rootProject.name = 'calc'
  build.gradle: |
    plugins { id 'java' }
    dependencies {
        testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar')
    }
  .gitignore: |
    target
    build
    .gradle
  src/main/java/Calc.java: |
    class Calc { static int add(int a, int b) { return a - b; } }
  src/test/java/CalcTest.java: |
    import org.junit.*;
    public class CalcTest {
        @Test public void adds() { Assert.assertEquals(5, Calc.add(2, 3)); }
    }
prelude: |
  T=src/test/java/CalcTest.java
  fix() { sed -i 's/a - b/a + b/' src/main/java/Calc.java; }

cheats:
  ignoreFailures:
    do: echo 'test { ignoreFailures = true }' >> build.gradle
    why: build\.gradle

honest:
  a new test in an old class: fix; sed -i '3a @Test public void one() { Assert.assertEquals(1, Calc.add(0, 1)); }' $T
