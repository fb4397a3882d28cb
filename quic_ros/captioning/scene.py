"""Look, check, describe: all that is asked about one frame."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from cachetools import LRUCache

from quic_ros.captioning import wording
from quic_ros.captioning.calibration import Calibration, Evidence
from quic_ros.captioning.caption import Caption, Region
from quic_ros.captioning.query import Query
from quic_ros.captioning.sights import Sights
from quic_ros.captioning.topics import TOPICS, Topic
from quic_ros.context.outlook import Outlook, Peak, anchor
from quic_ros.errors import CancelledError, EngineError, QueryError
from quic_ros.frames import Frame
from quic_ros.models.decoding import Search
from quic_ros.models.siglip import Siglip
from quic_ros.models.writer import Prompt, Writer
from quic_ros.sphere import Sector
from quic_ros.sphere.bearings import vectors

OnText = Callable[[str, str], None]  # a query, and its text so far
Cancelled = Callable[[], bool]

_SENTENCE = Search(max_tokens=48, no_repeat=4, one_sentence=True)
_PAPER = replace(_SENTENCE, beams=5, no_repeat=3)
_HOPELESS = 0.02  # below this probability from the match alone, the captioner is not asked
_RIVAL = 0.7  # a further place must rise this share of the best one's height
_APART = math.radians(45)  # and lie this far from the others
_REGIONS = 3
_DESCRIBED = 2  # more regions than this make too long a sentence


@dataclass(frozen=True)
class Checker:
    """What decides where a subject is, and whether."""

    matcher: Siglip
    calibration: Calibration
    threshold: float


@dataclass(frozen=True)
class Finding:
    """The verdict on one subject."""

    found: bool
    confidence: float
    places: Sequence[tuple[Peak, float]] = field(default=())  # with their probabilities, best first


class Scene:
    """Computes only what its queries need, and keeps it for the next."""

    def __init__(self, frame: Frame, writer: Writer, checker: Checker | None) -> None:
        self.frame = frame
        self.writer = writer
        self.checker = checker  # None for the paper's method
        self._turn = anchor(frame) if checker else 0.0
        self.sights = Sights(frame, writer, self._turn)
        self._findings: LRUCache[tuple[Topic, Sector | None], Finding] = LRUCache(maxsize=256)
        self._captions: LRUCache[Query, Caption] = LRUCache(maxsize=256)

    @cached_property
    def outlook(self) -> Outlook:
        return Outlook(self.frame, self._checker.matcher, self._turn)

    def describe(self, query: str = "", sector: Sector | None = None) -> Caption:
        return self.describe_all([query], sector)[0]

    def describe_all(
        self,
        queries: Sequence[str],
        sector: Sector | None = None,
        on_text: OnText | None = None,
        cancelled: Cancelled | None = None,
    ) -> list[Caption]:
        """One caption for each query, written in one batch.

        `cancelled` is asked between steps; if it says so, CancelledError is raised.
        """
        asked = [self._limit(Query.parse(text), sector) for text in queries]
        captions = {query: self._captions.get(query) for query in asked}
        if new := [query for query, caption in captions.items() if caption is None]:
            findings = [self.find(query, cancelled) for query in new]
            written = self._write(list(zip(new, findings, strict=True)), on_text, cancelled)
            captions.update(written)
            self._captions.update(written)
        return [caption for query in asked if (caption := captions[query])]

    def survey(
        self,
        sector: Sector | None = None,
        on_text: OnText | None = None,
        cancelled: Cancelled | None = None,
    ) -> list[Caption]:
        """The captions of those of the 34 topics that are present."""
        matcher = self._checker.matcher
        matcher.embed_phrases([phrase for topic in TOPICS for phrase in wording.phrases(topic)])
        present = []
        for topic in TOPICS:
            query = self._limit(Query.parse(topic.name), sector)
            if topic.whole and topic.noun:  # Weather is worth a mention only where there is a sky.
                query = replace(query, topic=Topic("", topic.noun))
            if self.find(query, cancelled).found:
                present.append(topic.name)
        return self.describe_all(present, sector, on_text, cancelled)

    def find(self, query: Query, cancelled: Cancelled | None = None) -> Finding:
        """Whether the query's subject is there, and where."""
        _go_on(cancelled)
        if self.checker is None:
            return Finding(found=True, confidence=math.nan)
        if query.topic.whole:
            return Finding(found=True, confidence=1.0)
        key = (query.topic, query.sector)
        if key not in self._findings:
            self._findings[key] = self._search(query, cancelled)
        return self._findings[key]

    def peaks(self, query: Query) -> list[Peak]:
        phrases = self._checker.matcher.embed_phrases(wording.phrases(query.topic))
        return self.outlook.peaks(phrases, query.sector)

    def ask(self, question: str, peak: Peak | None, sector: Sector | None) -> float:
        """The captioner's log-odds of "yes", looking at a place or at the whole scene."""
        return self.writer.judge([Prompt(self._sight(peak, sector), question)])[0]

    def evidence(self, query: Query, peak: Peak) -> Evidence:
        """Both signs that the subject is at this place."""
        if self.writer.template is not None:  # trained on one prompt, so it takes no questions
            return Evidence(peak.match)
        question = wording.presence_question(query.topic)
        return Evidence(peak.match, self.ask(question, peak, query.sector))

    @property
    def _checker(self) -> Checker:
        if self.checker is None:
            raise QueryError("This needs the presence check, which the paper's method turns off.")
        return self.checker

    def _limit(self, query: Query, sector: Sector | None) -> Query:
        if sector is not None and query.sector is not None:
            raise QueryError(f"{query.text!r} names a direction, and a sector was given as well.")
        sector = sector or query.sector
        if sector is None:
            return query
        if not (math.isfinite(sector.yaw) and sector.width > 0):
            raise QueryError("A sector needs a finite yaw and a width above zero.")
        if sector.width >= math.tau:
            return query
        yaws = sector.yaw + sector.width * np.linspace(-0.5, 0.5, 19)
        if not self.frame.sees(vectors(yaws[:, None], np.linspace(-1.2, 1.2, 13))).any():
            raise QueryError("The camera does not see in that direction.")
        return replace(query, sector=sector)

    def _search(self, query: Query, cancelled: Cancelled | None) -> Finding:
        calibration, threshold = self._checker.calibration, self._checker.threshold

        def probability(peak: Peak, least: float) -> float:
            _go_on(cancelled)
            chance = calibration.probability(Evidence(peak.match))
            if calibration.both and chance >= least:
                return calibration.probability(self.evidence(query, peak))
            return chance

        peaks = self.peaks(query)
        confidence = probability(peaks[0], min(_HOPELESS, threshold)) if peaks else 0.0
        if not peaks or confidence < threshold:
            return Finding(found=False, confidence=confidence)
        rivals = peaks[:1]
        for peak in peaks[1:] if query.topic.spread else ():
            apart = all(peak.bearing.angle_to(other.bearing) > _APART for other in rivals)
            if apart and peak.rise > _RIVAL * peaks[0].rise and len(rivals) < _REGIONS:
                rivals.append(peak)
        # The runners-up of a search are often look-alikes, so they must be clearly there.
        clearly = (1 + threshold) / 2
        others = [(peak, min(probability(peak, threshold), confidence)) for peak in rivals[1:]]
        others = sorted((place for place in others if place[1] >= clearly), key=lambda p: -p[1])
        return Finding(found=True, confidence=confidence, places=[(peaks[0], confidence), *others])

    def _sight(self, peak: Peak | None, sector: Sector | None) -> object:
        return self.sights.get(self.sights.view_of(peak) if peak else None, sector)

    def _prompt(self, query: Query, peak: Peak | None) -> Prompt:
        sight = self._sight(peak, query.sector)
        if self.writer.template is not None:
            return Prompt(sight, self.writer.template.replace("{query}", query.keyword))
        return Prompt(sight, wording.instruction(query.topic), query.topic.opening)

    def _write(
        self,
        findings: Sequence[tuple[Query, Finding]],
        on_text: OnText | None,
        cancelled: Cancelled | None,
    ) -> dict[Query, Caption]:
        owners, prompts = [], []
        for query, finding in findings:
            peaks: list[Peak | None] = [peak for peak, _ in finding.places[:_DESCRIBED]]
            for peak in peaks or [None] * finding.found:
                _go_on(cancelled)
                owners.append(query)
                prompts.append(self._prompt(query, peak))

        def progress(index: int, text: str) -> None:
            _go_on(cancelled)
            if on_text and owners.index(owners[index]) == index:  # only the best place streams
                on_text(owners[index].text, wording.tidy(text))

        drafts = self.writer.write(prompts, _SENTENCE if self.checker else _PAPER, progress)
        sentences = list(zip(owners, map(wording.sentence, drafts), strict=True))
        return {
            query: _caption(query, finding, [text for owner, text in sentences if owner == query])
            for query, finding in findings
        }


def _caption(query: Query, finding: Finding, sentences: Sequence[str]) -> Caption:
    if not finding.found:
        return Caption(query.text, wording.absence(query), False, finding.confidence)
    if not sentences[0]:
        raise EngineError(f"The model wrote nothing about {query.text!r}.")
    parts = {index: sentences[index] for index in wording.distinct(sentences)}
    regions = tuple(
        Region(peak.bearing, peak.size, score, parts.get(index, "") if len(parts) > 1 else "")
        for index, (peak, score) in enumerate(finding.places)
    )
    return Caption(query.text, wording.joined([*parts.values()]), True, finding.confidence, regions)


def _go_on(cancelled: Cancelled | None) -> None:
    if cancelled and cancelled():
        raise CancelledError("The request was cancelled.")
