"""Ruby and PHP."""

import json
import os
import shutil
from pathlib import Path

from loopctl.scaffold.survey.toolchain import Toolchain, ToolCommand, missing, read_text, table

_RUBOCOP_PROBLEM = r":\d+:\d+: [RCWEF]: "
_EVERY_TEST = 'ruby -Ilib -Itest -e \'Dir["test/**/{test_*,*_test}.rb"].each { |file| require "./#{file}" }\''


def survey_ruby(folder: Path) -> Toolchain | None:
    has_specs = any(folder.glob("spec/**/*_spec.rb"))
    has_tests = any(any(folder.glob(f"test/**/{name}.rb")) for name in ("test_*", "*_test", "spec_*"))
    if not (has_specs or has_tests):
        return None
    gems = "".join(read_text(path) for path in (folder / "Gemfile", *folder.glob("*.gemspec")))
    has_bundle = (folder / "Gemfile").is_file()
    prefix = "bundle exec " if has_bundle else ""
    if has_specs and ((folder / ".rspec").is_file() or "rspec" in gems or "minitest" not in gems):
        test = f"{prefix}rspec"
    elif (folder / "bin" / "rails").is_file():
        test = "bin/rails test"
    else:
        test = prefix + ("rake test" if "test" in read_text(folder / "Rakefile").lower() else _EVERY_TEST)
    has_rubocop = (folder / ".rubocop.yml").is_file() and ("rubocop" in gems if has_bundle else shutil.which("rubocop"))
    return Toolchain(
        "Ruby",
        ToolCommand(test),
        ToolCommand(f"{prefix}rubocop --format emacs", _RUBOCOP_PROBLEM) if has_rubocop else None,
        missing=missing("bundle" if has_bundle else test.split()[0]),
        installed=tuple(name for name in (".bundle", "vendor/bundle") if (folder / name).is_dir()),
    )


def survey_php(folder: Path) -> Toolchain | None:
    try:
        package = table(json.loads(read_text(folder / "composer.json") or "{}"))
    except json.JSONDecodeError:
        package = {}
    needs, has_settings = table(package, "require-dev"), any(folder.glob("phpunit*.xml*"))
    if not has_settings and "phpunit/phpunit" not in needs:
        return None
    is_installed = (folder / "vendor").is_dir()
    is_own = "phpunit/phpunit" in needs or os.path.lexists(folder / "vendor/bin/phpunit")
    program = "vendor/bin/phpunit" if is_own else "phpunit"
    has_phpstan = "phpstan/phpstan" in needs and any(folder.glob("phpstan*.neon*"))
    types = ToolCommand("vendor/bin/phpstan analyse --no-progress --error-format raw", r"\.php:\d+:")
    setup = "composer install --no-interaction" if package and not is_installed else None
    return Toolchain(
        "PHP",
        ToolCommand(program if has_settings else f"{program} tests"),
        types=types if has_phpstan else None,
        setup=setup,
        missing=missing("composer" if setup else "php" if is_own else "phpunit"),
        installed=("vendor",) if is_installed else (),
    )
