import pytest

from conductor.plan.patterns import outside, overlap


@pytest.mark.parametrize(
    "pair",
    [
        "app/auth/** app/",
        "app ./app/x.py",
        "app/x.py app\\x.py",
        "*.md docs/guide/a.md",
        "*.md app/**",
        "*.md docs",
        "src/**/*.py src/a.py",
        "src/**/*.py src/a/b/test_*",
        "src/a*.py src/*b.py",
        "src/* src/a/b.py",
        "conf.d conf.d/site",
        "web/*.{ts,tsx} web/a.tsx",
        "app/[id]/page.ts app/[id]/*",
        ". x.py",
    ],
)
def test_patterns_that_could_name_one_file(pair):
    a, b = pair.split()
    assert overlap(["other.txt", a], [b]) and overlap([b], [a])


@pytest.mark.parametrize(
    "pair",
    [
        "src/*.py src/*.md",
        "app apple",
        "app/auth/** app/billing/**",
        "*.md src/**/*.py",
        "*.md app/x.py",
        "*.md Makefile",
        "**/*.py web/.gitignore",
        "README.md docs/README.md",
        "src/*.py src/a/b.py",
        "web/*.{ts,tsx} web/a.css",
        "app/[id]/page.ts app/i/page.ts",
        "a?.py a.py",
    ],
)
def test_patterns_that_cannot(pair):
    a, b = pair.split()
    assert not overlap([a], [b]) and not overlap([b], [a])


def test_no_patterns_claim_nothing():
    assert not overlap([], ["**"])
    assert outside([], ["a.py"]) == []


def test_paths_outside_the_patterns():
    inside = ["app/a/b.py", "docs/a.md", "src/a.py", "conf.d/site", "Makefile"]
    beyond = ["apple.py", "src/a/b.py", "lib/app/a.py"]
    assert outside(["./app", "*.md", "src/*.py", "conf.d", "Makefile"], inside + beyond) == beyond


def test_only_the_ends_tell_two_deep_patterns_apart():
    middle = "**/{a,b}*/" * 8
    assert not overlap([middle + "x.py"], [middle + "y.py"])
    assert overlap([middle + "x.py"], ["**/c/**/*.py"])
    assert overlap([middle + "x.py"], ["a/c/b/a/b/a/b/a/b/x.py"])
    assert not overlap([middle + "x.py"], ["a/c/b/a/b/a/b/a/x.py"])


def test_a_pattern_with_too_many_combinations_stands_for_its_folder():
    pattern = "src/app-" + "{a,b/c}" * 90 + ".py"
    assert overlap([pattern], ["src/other/x.md"])
    assert not overlap([pattern], ["docs/x.md"])
