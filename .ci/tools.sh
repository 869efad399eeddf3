# The outside programs that tests drive. Sourced by .ci/run, with $TOOLS set and $TOOLS/bin on PATH.
# apt_install PROGRAM PACKAGE installs the package unless the program is there.
apt_install bwrap bubblewrap
apt_install ip iproute2
apt_install unshare util-linux
apt_install setpriv util-linux
apt_install make make
apt_install perl perl
apt_install cc gcc  # cargo links with it
apt_install npm npm
# The test runners whose cases are read.
[ -x "$TOOLS/go/bin/go" ] || micromamba create -q -y -p "$TOOLS/go" -c conda-forge go-nocgo
ln -sf "$TOOLS/go/bin/go" "$TOOLS/go/bin/gofmt" "$TOOLS/bin/"
if ! cargo --version >/dev/null 2>&1; then
    micromamba create -q -y -p "$TOOLS/rust" -c conda-forge rust
    ln -sf "$TOOLS/rust/bin/cargo" "$TOOLS/rust/bin/rustc" "$TOOLS/rust/bin/rustdoc" "$TOOLS/bin/"
fi
[ -x "$TOOLS/nextest/bin/cargo-nextest" ] || micromamba create -q -y -p "$TOOLS/nextest" -c conda-forge cargo-nextest
[ -x "$TOOLS/gradle/bin/gradle" ] || micromamba create -q -y -p "$TOOLS/gradle" -c conda-forge --no-deps gradle=9
ln -sf "$TOOLS/nextest/bin/cargo-nextest" "$TOOLS/gradle/bin/gradle" "$TOOLS/bin/"
apt_install rspec ruby-rspec  # Ruby brings rake and minitest
apt_install bundle ruby-bundler
apt_install phpunit phpunit
apt_install ctest cmake
apt_install g++ g++
apt_install javac default-jdk-headless
apt_install mvn maven
# These have no program of their own. The jars make up Maven's offline repository.
for package in libgtest-dev junit4 libsurefire-java libmaven-compiler-plugin-java libmaven-resources-plugin-java; do
    dpkg -s "$package" >/dev/null 2>&1 || apt_install "$package" "$package"
done
npm install --silent --no-audit --no-fund --prefix "$TOOLS/node" vitest@3 jest@30 mocha@11
export LOOPCTL_TEST_NODE_MODULES="$TOOLS/node/node_modules"
# The package managers. All but Composer stay off PATH, where they would change which commands `init` finds.
export LOOPCTL_TEST_INSTALLERS="$TOOLS/installers"
[ -x "$TOOLS/managers/bin/poetry" ] || { python3 -m venv "$TOOLS/managers" && "$TOOLS/managers/bin/pip" install -q uv poetry; }
npm install --silent --no-audit --no-fund --prefix "$TOOLS/classic" pnpm@10 yarn@1
npm install --silent --no-audit --no-fund --prefix "$TOOLS/berry" @yarnpkg/cli-dist@4
apt_install composer composer
mkdir -p "$LOOPCTL_TEST_INSTALLERS"
ln -sf "$TOOLS/managers/bin/uv" "$TOOLS/managers/bin/poetry" "$TOOLS/classic/node_modules/.bin/pnpm" \
    "$TOOLS/classic/node_modules/.bin/yarn" "$(command -v composer)" "$LOOPCTL_TEST_INSTALLERS/"
ln -sfn "$TOOLS/berry/node_modules/.bin" "$LOOPCTL_TEST_INSTALLERS/berry"
# The agent CLIs. They stay off PATH, so that only the tests that give them a mock model can start them.
npm install --silent --no-audit --no-fund --prefix "$TOOLS/agents" \
    @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0 opencode-ai@1.19.5
export LOOPCTL_TEST_AGENTS="$TOOLS/agents/node_modules/.bin"
# The forges' tools, and the linters of the workflows that `loopctl ci` writes.
[ -x "$TOOLS/forges/bin/glab" ] || micromamba create -q -y -p "$TOOLS/forges" -c conda-forge actionlint shellcheck gh glab
[ -x "$TOOLS/zizmor/bin/zizmor" ] || { python3 -m venv "$TOOLS/zizmor" && "$TOOLS/zizmor/bin/pip" install -q zizmor==1.33.1; }
ln -sf "$TOOLS/forges/bin/actionlint" "$TOOLS/forges/bin/shellcheck" "$TOOLS/forges/bin/gh" "$TOOLS/forges/bin/glab" \
    "$TOOLS/zizmor/bin/zizmor" "$TOOLS/bin/"
apt_install openssl openssl
apt_install ssh-keygen openssh-client
apt_install gpg-agent gnupg
apt_install git-lfs git-lfs
