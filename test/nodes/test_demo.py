import subprocess
import sys

from test.nodes.harness import LOADING_TIME


def test_the_demo_ends_by_finding_what_it_saw_and_not_what_it_did_not():
    command = [sys.executable, "-m", "quic_ros.nodes.demo"]
    shown = subprocess.check_output(command, text=True, timeout=LOADING_TIME)
    _, bed, bus = shown.split("Searching what was seen")
    assert "In interior.jpg" in bed
    assert "right" in bed
    assert "No confident match" in bus
    assert "--console" in bus
