"""Two streams in one log."""

import io

from conductor_workers.process.output import BoundedLog, JoinedStreams


def test_a_warning_does_not_split_an_event_and_is_never_lost():
    file = io.BytesIO()
    streams = JoinedStreams(BoundedLog(file))
    streams.write("stderr", b"first\n")
    streams.write("stdout", b'{"long": ')
    streams.write("stderr", b"second\n")
    streams.write("stdout", b'1}\n{"cut": ')
    streams.write("stderr", b"last\n")
    streams.flush()
    assert file.getvalue() == b'first\n{"long": 1}\nsecond\n{"cut": last\n'
