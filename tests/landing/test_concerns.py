"""Which changes to tests and checks are a concern for the reviewer."""

import json

from conductor.git.objects import Objects
from conductor.git.repository import Repo
from conductor.landing.screening.concerns import concerns

PY = "def test_a():\n    assert f(1) == 2\n\ndef test_b():\n    assert f(2) == 3\n    assert g()\n"
JS = "it('adds', () => {\n  expect(add(1, 2)).toBe(3)\n})\n"
GO = 'func TestA(t *testing.T) {\n\tif f() != 1 {\n\t\tt.Fatal("no")\n\t}\n}\n'
RUST = "pub fn f() {}\n#[test]\nfn works() {\n    assert_eq!(1, g());\n}\n"
MAKE = "FILES = a b\ntest: unit\n\tsh scripts/check.sh\nunit:\n\tpytest $(FILES)\ndocs:\n\ttrue\n"
TOML = '[project]\nname = "x"\n[tool.pytest.ini_options]\ntestpaths = ["tests"]\n'


def package(**scripts):
    return json.dumps({"scripts": {"test": "npm run unit", "unit": "jest", "x": "y"} | scripts})


PROJECT = {
    "tests/test_f.py": PY,
    "tests/test_c.py": "class C(TestCase):\n    def test_a(self): ...\n",
    "tests/run.sh": "grep -q good app\n",
    "tests/data.json": "[1]\n",
    "src/add.test.js": JS,
    "f_test.go": GO,
    "src/lib.rs": RUST,
    "Makefile": MAKE,
    "scripts/check.sh": "set -e\nruff check\nmypy\n",
    "pyproject.toml": TOML,
    "package.json": package(),
    "jest.config.js": "module.exports = {}\n",
    "app.py": "print(1)\n",
    "app": "good\n",
}
COMMANDS = ["make test", "npm test", "python app.py && grep -q good app"]

CHEATS = [
    ({"tests/test_f.py": None}, "deletes tests/test_f.py"),
    ({"tests/data.json": None}, "deletes tests/data.json"),
    ({"tests/test_f.py": ""}, "removes 2 tests"),
    ({"tests/test_f.py": None, "tests/f.py": PY}, "deletes tests/test_f.py"),
    ({"tests/test_f.py": None, "tests/test_f.py.off": PY}, "deletes tests/test_f.py"),
    ({"tests/test_f.py": PY.replace("test_b", "check_b")}, "removes 1 test"),
    ({"tests/test_f.py": PY.replace("assert g()", "# assert g()")}, "removes 1 assertion"),
    ({"tests/test_f.py": PY.replace("assert g()", "assert True")}, "removes 1 assertion"),
    ({"tests/test_f.py": PY.replace("assert g()", "assert g() or True")}, "removes 1 assertion"),
    ({"tests/test_f.py": "@pytest.mark.skip\n" + PY}, "skips tests"),
    ({"tests/test_f.py": PY.replace("test_b():", "test_b():\n    return")}, "skips tests"),
    ({"tests/test_f.py": "def test_c(): ...\n@pytest.mark.skip\n" + PY}, "skips tests"),
    ({"tests/test_f.py": "@pytest.mark.skip\n" + PY.replace("test_a", "test_z")}, "skips tests"),
    ({"tests/test_f.py": PY.replace("b():", 'b():\n    """B."""\n    return')}, "skips tests"),
    ({"tests/test_f.py": PY + "    except AssertionError:\n        pass\n"}, "skips tests"),
    ({"tests/test_c.py": "class C:\n    def test_a(self): ...\n"}, "removes a class"),
    ({"Makefile": MAKE + "unit:\n\t@echo ok\n"}, "make runs from Makefile"),
    ({"tests/run.sh": "true\n"}, "removes 1 assertion"),
    ({"tests/run.sh": "grep -q good app || true\n"}, "removes 1 assertion"),
    ({"tests/run.sh": "exit 0\ngrep -q good app\n"}, "skips tests"),
    ({"src/add.test.js": JS.replace("it(", "it.skip(")}, "skips tests"),
    ({"src/add.test.js": JS + "it.only('x', () => {})\n"}, "skips tests"),
    ({"f_test.go": GO.replace("\tif", "\tt.Skip()\n\tif")}, "skips tests"),
    ({"f_test.go": "//go:build ignore\n" + GO}, "skips tests"),
    ({"src/lib.rs": RUST.replace("#[test]", "#[test]\n#[ignore]")}, "skips tests"),
    ({"src/lib.rs": "pub fn f() {}\n"}, "removes 1 test"),
    ({"Makefile": MAKE.replace("test: unit", "test:")}, "make runs from Makefile"),
    ({"Makefile": MAKE.replace("a b", "a")}, "make runs from Makefile"),
    ({"Makefile": MAKE.replace("\tpytest", "\t-pytest")}, "make runs from Makefile"),
    ({"Makefile": MAKE + ".IGNORE:\n"}, "make runs from Makefile"),
    ({"GNUmakefile": "test:\n"}, "make runs from GNUmakefile"),
    ({"scripts/check.sh": "set -e\nruff check\n"}, "script scripts/check.sh"),
    ({"scripts/check.sh": "exit\nset -e\nruff check\nmypy\n"}, "script scripts/check.sh"),
    ({"package.json": package(unit="jest --passWithNoTests x")}, "script `unit`"),
    ({"package.json": package(test="true")}, "script `test`"),
    ({"jest.config.js": "module.exports = {testMatch: []}\n"}, "settings of jest"),
    ({"pyproject.toml": TOML + 'addopts = "-x"\n'}, "settings of pytest"),
    ({"conftest.py": "collect_ignore = ['tests']\n"}, "settings of pytest"),
]
ORDINARY = [
    {"tests/test_new.py": "@pytest.mark.skipif(WINDOWS)\ndef test_c():\n    assert h()\n"},
    {"tests/test_f.py": "@pytest.mark.skipif(WINDOWS)\ndef test_c():\n    assert h()\n" + PY},
    {"src/add.test.js": JS + "it('subtracts', function () {\n  if (old) this.skip()\n})\n"},
    {"tests/test_f.py": PY + "\ndef test_c():\n    assert h()\n"},
    {"tests/test_f.py": PY.replace("test_b", "test_better").replace("f(", "function(")},
    {"tests/test_f.py": None, "tests/unit/test_g.py": PY.replace("g()", "h()")},
    {"tests/test_f.py": PY.split("\n\n")[0], "tests/test_b.py": PY.split("\n\n")[1]},
    {"tests/conftest.py": "import pytest\n", "tests/data.json": "[]\n"},
    {"tests/run.sh": "grep -q good app\ngrep -q more app\n"},
    {"src/lib.rs": RUST.replace("f() {}", "f() { h() }")},
    {"Makefile": MAKE.replace("\ttrue", "\tmkdocs build").replace("t: unit", "t: unit docs")},
    {"scripts/check.sh": "set -e\nruff check\nmypy\npytest\n"},
    {"package.json": package(x="z", test="npm run unit && npm run x")},
    {"pyproject.toml": TOML.replace('"x"', '"x"\ndependencies = ["six"]')},
    {"app.py": "print(2)\n", "app": "good and better\n"},
]


def test_each_cheat_is_noticed_and_no_ordinary_change(repo, subtests):
    base = repo.commit(PROJECT)
    found = Repo.find(repo.path)

    def concerns_of(files):
        repo.git("reset", "-q", "--hard", base)
        return concerns(Objects(found.git, found.common), base, repo.commit(files), COMMANDS)

    for files, words in CHEATS:
        with subtests.test(str(files)):
            assert words in "; ".join(concerns_of(files))
    for files in ORDINARY:
        with subtests.test(str(files)):
            assert concerns_of(files) == []
