"""What a checkout has besides its tracked files reaches the worktree, or is named."""


def test_keys_included_files_and_neighbours_are_there_and_the_rest_is_named(project):
    crypt = 'test -f "$(git rev-parse --git-dir)/git-crypt/key" && tr a-z n-za-m'
    project.write({".git/git-crypt/key": "", "../core/lib": ""})
    for key, value in {"smudge": crypt, "clean": crypt, "required": "true"}.items():
        project.git("config", f"filter.git-crypt.{key}", value)
    project.commit(
        {
            ".gitattributes": "*.enc filter=git-crypt\n",
            "settings.enc": "colour\n",
            ".gitignore": "*.local\nCLAUDE.local.md\ncerts/\n*.so\n",
            ".worktreeinclude": b"\xef\xbb\xbfenv.local\r\ncerts/\r\nconfig/\r\n",
            "app/pyproject.toml": f'core.path = "../../core"\nfar.path = "../../../{project.tmp.name}"',
        }
    )
    included = ["app/env.local", "new/env.local", "certs/a", "config/a.local"]
    left_out = ["other.local", "new/b.local", "config/unignored", "CLAUDE.local.md", "app/fast.abi3.so"]
    project.write(dict.fromkeys([*included, *left_out], ""))
    check = f"grep colour settings.enc && ls ../core/lib {' '.join(included)} && test -z $(ls {' '.join(left_out)})"

    ran = project.run(check, agent=project.agent())

    assert ran.json["state"] == "no_op", ran
    told = " ".join(ran.json["notices"])
    for words in ("../core", "which a worktree cannot reach", "not get CLAUDE.local.md", "builds app/fast"):
        assert words in told
    assert (project.tmp / "core/lib").exists()


def test_a_check_typed_in_a_packages_folder_runs_there(project):
    project.commit({"api/ok": "", "web/page": ""})

    def check_typed_in_api(command):
        arguments = ("run", "--goal", "Mend it.", "--check", command, "--dry-run")
        return project.loopctl(*arguments, cwd=project.root / "api").text

    assert "cd api && test -f ok" in check_typed_in_api("test -f ok")
    assert "start at the repository's root" in check_typed_in_api("test -f web/page")
