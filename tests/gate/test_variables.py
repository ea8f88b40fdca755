"""A variable stays within its part of a URL."""

from base64 import b64decode

from harness.gate import visto
from harness.names import unique
from harness.offers import action, approved, http_destination
from harness.receiver import Answer

ODD = "a/b?c#d@e&f+g%"
# The URL, the variable, and the path and the credentials that arrive. HOST and BASE are the receiver's.
CASES = [
    ("${V}", "http://u:p%40@HOST/BASE?a=b", "/BASE?a=b", "u:p@"),
    ("${V}/v1", "http://HOST/BASE", "/BASE/v1", None),
    ("${V}?c=d", "http://HOST/BASE?a=b", "/BASE?a=b&c=d", None),
    ("http://${V}/BASE", "HOST", "/BASE", None),
    ("http://HOST${V}", "/BASE/v1", "/BASE/v1", None),
    ("http://u:${V}@HOST/BASE", ODD, "/BASE", f"u:{ODD}"),
    ("http://u:${V}@HOST/BASE", "p%40ss%2Fword\n", "/BASE", "u:p@ss/word"),
    ("http://u:${V}@HOST/BASE", "p%41ss", "/BASE", "u:p%41ss"),
    ("http://${V}@HOST/BASE", "user:pa:ss?", "/BASE", "user:pa:ss?"),
    ("http://HOST/BASE/${V}", "T1/B2/c3", "/BASE/T1/B2/c3", None),
    ("http://HOST/BASE/${V}", "../up", "/BASE/..%2Fup", None),
    ("http://HOST/BASE/${V}/send", ODD, "/BASE/a%2Fb%3Fc%23d@e&f+g%25/send", None),
    ("http://HOST/BASE?key=${V}&mode=live", ODD, "/BASE?key=a/b?c%23d@e%26f%2Bg%25&mode=live", None),
]


def test_a_value_arrives_whole_in_its_place_and_is_masked_in_each_spelling(new_gate, receiver):
    bases = [unique("b") for _ in CASES]

    def filled(text, number):
        return text.replace("HOST", f"127.0.0.1:{receiver.port}").replace("BASE", bases[number])

    config = "".join(
        http_destination(f"d{n}", filled(url, n).replace("${V}", f"${{V{n}}}")) + action(f"a{n}", f"d{n}", send="")
        for n, (url, *_) in enumerate(CASES)
    )
    gate = new_gate(config, env={f"V{n}": filled(value, n) for n, (_, value, *_) in enumerate(CASES)})
    for n, (url, value, path, credentials) in enumerate(CASES):
        receiver.script(bases[n], lambda entry: Answer(body=f"echo {entry.path} {ODD} live"))
        sent = gate.agent.until(approved(gate, action=f"a{n}"), "sent")
        [entry] = receiver.received(bases[n])
        given = entry.headers["Authorization"] and b64decode(entry.headers["Authorization"].split()[1]).decode()
        assert (entry.path, given) == (filled(path, n), credentials), url
        assert value != ODD or "d@e" not in sent["delivery"]["response"]


def test_a_value_that_would_change_the_structure_is_refused_without_being_shown(tmp_path):
    cases = [
        ("https://${V}/api", "marker.example.com/?"),
        ("https://example.com:${V}/api", "1@marker.example.com"),
        ("https://example.com/a/${V}/b", ".."),
        ("https://example.com/?${V}", "marker=1&b=2"),
        ("${V}/api", "https://example.com/?marker"),
    ]
    for url, value in cases:
        (tmp_path / "visto.toml").write_text(http_destination("a", url))
        error = visto("check", cwd=tmp_path, env={"V": value}, fails=True).stderr
        assert ("visto.toml:4: the environment variable V " in error, "marker" in error) == (True, False), error
