"""A PHP project's commands."""

import os
import shutil

from loopctl.languages.toolchain import Package, Toolchain, ToolCommand, json_table, missing, read_text, table


def survey_php(package: Package) -> Toolchain | None:
    folder = package.folder
    manifest = json_table(read_text(folder / "composer.json"))
    needs, has_settings = table(manifest, "require-dev"), any(folder.glob("phpunit*.xml*"))
    if not has_settings and "phpunit/phpunit" not in needs:
        return None
    is_installed, is_own = (folder / "vendor").is_dir(), os.path.lexists(folder / "vendor/bin/phpunit")
    # A `vendor` without PHPUnit holds the autoloader alone, or was installed with --no-dev.
    if "phpunit/phpunit" in needs and not is_own and not (is_installed and shutil.which("phpunit")):
        is_installed, is_own = False, True
    program = "vendor/bin/phpunit" if is_own else "phpunit"
    has_phpstan = is_own and "phpstan/phpstan" in needs and any(folder.glob("phpstan*.neon*"))
    types = ToolCommand("vendor/bin/phpstan analyse --no-progress --error-format raw", r"\.php:\d+:")
    setup = "composer install --no-interaction" if manifest and not is_installed else None
    needed = "php" if is_own else "phpunit"
    return Toolchain(
        "PHP",
        package.test(program if has_settings else f"{program} tests", "phpunit"),
        types=types if has_phpstan else None,
        setup=setup,
        missing=missing("composer" if setup else needed),
        installed=("vendor",) if is_installed else (),
    )
