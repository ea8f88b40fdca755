"""Variables and secrets from files. A variable stays within its part of a URL."""

import signal
from base64 import b64decode

from harness.gate import visto
from harness.names import unique
from harness.offers import action, approved, http_destination, offer, order_of
from harness.receiver import Answer
from harness.waiting import eventually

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


def test_a_secret_is_read_from_its_file_again_at_each_reload_and_masked(new_gate, receiver):
    headers = 'headers = { X-Mode = "${file:keys/mode}", X-Price = "$${NET} $5 {{${V}", X-Odd = "${V}" }'
    gate = new_gate(http_destination("crm", receiver.url, headers) + action("send_offer", "crm"), start=False)
    gate.env, file, base = {"V": "{{ x }}"}, gate.folder / "keys/mode", unique("order-")
    file.parent.mkdir()
    file.write_bytes("\ufeffplainword\r\n\r\n".encode())
    receiver.script(base, lambda entry: Answer(body=f"echo {entry.headers['X-Mode']}"))

    def send():
        request = gate.agent.until(approved(gate, offer(order=unique(base))), "sent")
        [entry] = receiver.received(order_of(request))
        assert entry.headers["X-Mode"] not in request["delivery"]["response"]
        return [entry.headers[name] for name in ("X-Mode", "X-Price", "X-Odd")]

    gate.start()
    assert send() == ["plainword", "${NET} $5 {{{{ x }}", "{{ x }}"]
    for content, logged in [("\n", "the file keys/mode is empty"), ("a-new-one", "configuration was reloaded")]:
        file.write_text(content)
        gate.process.send_signal(signal.SIGHUP)
        eventually(lambda logged=logged: logged in gate.log)
    assert send()[0] == "a-new-one"


def test_a_template_in_a_destination_and_a_file_that_holds_no_secret_are_refused(tmp_path):
    (tmp_path / "large").write_text("marker" * 20_000)
    (tmp_path / "binary").write_bytes(b"marker\xff")
    for url, header, problem in [
        ("https://example.com/{{ account }}", "a", "4: `destinations.a.url` has a template"),
        ("https://{{region}}.example.com", "a", "4: `destinations.a.url` has a template"),
        ("https://example.com", "Bearer {{ token }}", "5: `destinations.a.headers.X` has a template"),
        ("https://example.com", "{% if a %}b{% endif %}", "5: `destinations.a.headers.X` has a template"),
        ("https://example.com", "${file:missing}", "5: the file missing cannot be read"),
        ("https://example.com", "${file:binary}", "5: the file binary cannot be read"),
        ("https://example.com", "${file:.}", "5: the file . is not a regular file"),
        ("https://example.com", "${file:large}", "5: the file large is larger"),
    ]:
        (tmp_path / "visto.toml").write_text(http_destination("a", url, f'headers = {{ X = "{header}" }}'))
        error = visto("check", cwd=tmp_path, fails=True).stderr
        assert (f"visto.toml:{problem}" in error, "marker" in error) == (True, False), error
