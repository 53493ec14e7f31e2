import shutil
from functools import partial

import pytest

from conductor.errors import ConductorError
from conductor.forge.address import Address, address_of, link_to_open
from conductor.forge.ssh_aliases import machine_behind
from conductor_workers.git import Git


@pytest.mark.parametrize(
    "url",
    [
        "https://github.com/owner/name",
        " https://GitHub.com:443/owner/name.git/\n",
        "http://www.github.com/owner/name/",
        "https://user:s%2Fecret@github.com/owner/name.git",
        "https://user@example.com:secret@github.com/owner/name.git",
        "git@github.com:owner/name.git",
        "github.com:/owner/name",
        "git@github.com-work:owner/name.git",
        "ssh://git@ssh.github.com:443/owner/name.git",
        "git+ssh://git@github.com/owner/name",
        "git://github.com/owner/name.git",
    ],
)
def test_every_form_gives_the_same_address(url):
    assert address_of(url, None) == Address(
        "github",
        "https://github.com",
        "github.com",
        "owner/name",
        "https://github.com/owner/name",
        "https://api.github.com",
    )


@pytest.mark.parametrize(
    ("url", "setting", "kind", "api_url"),
    [
        ("corp@corp.ghe.com:o/n.git", None, "github", "https://api.corp.ghe.com"),
        ("git@github.corp.test:o/n", None, "github", "https://github.corp.test/api/v3"),
        ("https://github.com-x/o/n", None, "github", "https://github.com-x/api/v3"),
        ("https://codeberg.org/o/n", None, "gitea", "https://codeberg.org/api/v1"),
        ("ssh://git@forgejo.test:2222/o/n", None, "gitea", "https://forgejo.test/api/v1"),
        ("http://box:3000/git/o/n.git", "gitea", "gitea", "http://box:3000/git/api/v1"),
        ("http://[::1]:3000/o/n.git", "forgejo", "gitea", "http://[::1]:3000/api/v1"),
        ("https://github.corp.test/o/n", "gitea", "gitea", "https://github.corp.test/api/v1"),
        ("https://github.com@notgithub.test/o/n", None, None, ""),
    ],
)
def test_kind_and_api(url, setting, kind, api_url):
    address = address_of(url, setting)
    assert (address.kind, address.api_url, address.path) == (kind, api_url, "o/n")


@pytest.mark.parametrize(
    ("server", "web_url"),
    [
        ("https://gitea.test:3000/git/", "https://gitea.test:3000/git/o/n"),
        ("http://gitea.test:3000", "https://gitea.test/o/n"),
        ("https://other.test:3000", "https://gitea.test/o/n"),
    ],
)
def test_variable_completes_an_ssh_url(server, web_url):
    assert address_of("git@gitea.test:o/n", None, {"GITEA_SERVER_URL": server}).web_url == web_url


@pytest.mark.parametrize(
    "url",
    ["/srv/a.git", "../a", "./a:b", "a", "", "file:///a", "C:\\a\\b", "ext::ssh x", "s3://a/b"],
)
def test_what_names_no_host_has_no_address(url):
    assert address_of(url, "github") is None


@pytest.mark.parametrize(
    "url",
    [
        "https://user:secret/more@github.com/o/n",
        "https://secret/more@github.com/o/n",
        "https://user:12#secret@github.com/o/n",
        "https://user:secret@github.com:port/o/n",
        "https://user:secret@github.com/owner",
    ],
)
def test_bad_url_is_refused_and_not_shown(url):
    with pytest.raises(ConductorError) as caught:
        address_of(url, None)
    assert "secret" not in f"{caught.value} {caught.value.hint}"


@pytest.mark.parametrize(
    ("url", "link"),
    [
        ("git@github.com:o/n", "https://github.com/o/n/compare/main...a/b%23"),
        (
            "git@gitlab.com:group/sub/n.git",
            "https://gitlab.com/group/sub/n/-/merge_requests/new"
            "?merge_request%5Bsource_branch%5D=a%2Fb%23&merge_request%5Btarget_branch%5D=main",
        ),
        (
            "https://me@bitbucket.org/o/n.git",
            "https://bitbucket.org/o/n/pull-requests/new?source=a%2Fb%23&dest=main",
        ),
        (
            "git@ssh.dev.azure.com:v3/o/My%20Project/n",
            "https://dev.azure.com/o/My%20Project/_git/n/pullrequestcreate"
            "?sourceRef=a%2Fb%23&targetRef=main",
        ),
        ("https://me:secret@git.test/~me/n.git?key=secret", "https://git.test/~me/n"),
    ],
)
def test_link_to_open(url, link):
    assert link_to_open(address_of(url, None), "a/b#", "main") == link


@pytest.mark.skipif(not shutil.which("ssh"), reason="no ssh")
@pytest.mark.parametrize(
    ("alias", "machine", "host"),
    [
        ("work", "ssh.github.com", "github.com"),
        ("github.work", "github.com", "github.com"),
        ("forge", "gitea.example.com", "gitea.example.com"),
        ("gitea.example.com", "inner.example.com", "gitea.example.com"),
        ("gitea", "127.0.0.1", "gitea"),
    ],
)
def test_an_ssh_alias_is_looked_up(repo, alias, machine, host):
    config = repo.outside / "ssh-config"
    config.write_text(f"Host {alias}\n  HostName {machine}\n")
    repo.git("config", "core.sshCommand", f"ssh -F {config}")
    look_up = partial(machine_behind, Git(repo.path, repo.env))
    assert address_of(f"git@{alias}:owner/name.git", None, {}, look_up).host == host
