"""From a panorama to the operator's ears and eyes, through the real nodes and models."""

import numpy as np
import pytest
from playwright.sync_api import expect
from std_msgs.msg import String

from test.nodes.desk import chromium, needs_chromium, start_console
from test.nodes.harness import LOADING_TIME, Camera, Robot, packed
from test.speech import ear

SLOW = 300  # seconds; the models may share two cores with much else


@pytest.fixture(scope="module")
def robot(tmp_path_factory):
    with Robot(tmp_path_factory.mktemp("robot")) as robot, Camera(robot, packed("interior")):
        robot.start("search", {"store": str(robot.folder / "store")})
        robot.launch({"stale_after": 30.0}).connect()
        robot.ready("camera default")
        yield robot


@ear.needs_alsa
def test_a_query_is_answered_aloud_direction_first_and_in_the_right_ear(robot):
    file = robot.folder / "sound"
    speaker = robot.start("speaker", {"device": ear.file_device(file)})
    robot.ready("speech", LOADING_TIME)
    robot.queries.publish(String(data="bed"))
    robot.wait(lambda: robot.texts and robot.figures("speech")["spoken"] == "1", SLOW)
    speaker.terminate()
    sound = ear.channels(file.read_bytes())
    heard = ear.transcribe(sound)
    assert ear.says(heard, robot.texts[0].data), heard
    assert "right" in heard.split()[:6]  # where the bed is in this sample
    assert ear.leftward(sound) < -6


@needs_chromium
def test_the_console_asks_lights_the_region_searches_and_opens_the_match(robot):
    _, url = start_console(robot)
    with chromium() as browser:
        page = browser.new_page()
        page.goto(url)
        expect(page.locator("#freshness")).to_have_text("Live")
        page.get_by_label("Query", exact=True).fill("bed")
        page.keyboard.press("Enter")
        expect(page.locator("#figures")).to_contain_text("likely in view", timeout=SLOW * 1000)
        expect(page.locator("#said")).to_contain_text("right")
        rim = page.locator("#compass .rim").first.bounding_box()
        dial = page.locator("#compass .dial").bounding_box()
        assert rim["x"] > dial["x"] + dial["width"] / 2

        robot.wait(lambda: robot.figures("search").get("frames", "0") != "0", SLOW)
        page.get_by_label("Search the recorded frames").fill("a bed")
        page.keyboard.press("Enter")
        page.locator("#matches button").first.click()
        expect(page.get_by_role("dialog")).to_contain_text("right")
        # Turned to the match, the middle of the panorama is the middle of the thumbnail.
        middles = page.evaluate("""() => ["#recorded canvas", "#matches img"].map((name) => {
          const source = document.querySelector(name);
          const w = source.naturalWidth ?? source.width, h = source.naturalHeight ?? source.height;
          const side = source.src ? w * 0.27 : w * 0.1;  // 20 degrees in each
          const context = new OffscreenCanvas(32, 32).getContext("2d");
          context.drawImage(source, (w - side) / 2, (h - side) / 2, side, side, 0, 0, 32, 32);
          return [...context.getImageData(0, 0, 32, 32).data].filter((_, i) => i % 4 == 1);
        })""")
        assert np.corrcoef(middles)[0, 1] > 0.7
        page.keyboard.press("Escape")
        expect(page.locator("#matches button").first).to_be_focused()
