"""Any other image-to-text model, through `transformers` and uncompiled."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from quic_ros.errors import EngineError, ModelError
from quic_ros.models.decoding import Search
from quic_ros.models.writer import NO, SENTENCE_END, YES, Draft, Prompt
from quic_ros.runtime.graph import Array


class Adapter:
    """Uses the model's chat template, or BLIP-2's form of question where there is none."""

    image_size = 512
    template = None

    def __init__(self, folder: Path) -> None:
        gpu = torch.cuda.is_available()
        try:
            self._processor: Any = AutoProcessor.from_pretrained(folder, trust_remote_code=False)  # type: ignore[no-untyped-call]
            self._model: Any = AutoModelForImageTextToText.from_pretrained(
                folder, dtype="auto" if gpu else torch.float32, trust_remote_code=False
            )
        except (OSError, ValueError, ImportError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise ModelError(f"transformers cannot load {folder}: {cause}") from error
        self._model.to("cuda" if gpu else "cpu")
        self._tokenizer = self._processor.tokenizer

    def see(self, pixels: Array) -> Image.Image:
        return Image.fromarray(pixels)

    def judge(self, questions: Sequence[Prompt]) -> list[float]:
        yes, no = (
            list({self._tokenizer.encode(word, add_special_tokens=False)[0] for word in words})
            for words in (YES, NO)
        )
        runs = (self._generate(q, max_new_tokens=1, output_logits=True) for q in questions)
        firsts = (run.logits[0][0].float() for run in runs)
        return [float(logits[yes].logsumexp(0) - logits[no].logsumexp(0)) for logits in firsts]

    def write(
        self, prompts: Sequence[Prompt], search: Search, on_text: Callable[[int, str], None]
    ) -> list[Draft]:
        return [self._write(p, p.limit(search), partial(on_text, i)) for i, p in enumerate(prompts)]

    def _write(self, prompt: Prompt, search: Search, on_text: Callable[[str], None]) -> Draft:
        start = None  # where the answer begins: after the prompt, or after a decoder's first token

        def text(tokens: torch.Tensor) -> str:
            answer = self._tokenizer.decode(tokens[start:], skip_special_tokens=True)
            return f"{prompt.opening} {answer.strip()}".strip()

        def watch(tokens: torch.Tensor, scores: object, **_: object) -> torch.Tensor:
            nonlocal start
            start = tokens.shape[1] - 1 if start is None else start
            texts = [text(row) for row in tokens]
            on_text(texts[0] if search.beams == 1 else prompt.opening)
            ended = [search.one_sentence and bool(SENTENCE_END.search(t)) for t in texts]
            return torch.tensor(ended, device=tokens.device)

        avoided = [self._tokenizer.encode(f" {w}", add_special_tokens=False) for w in search.avoid]
        tokens = self._generate(
            prompt,
            num_beams=search.beams,
            min_new_tokens=search.min_tokens,
            max_new_tokens=search.max_tokens,
            no_repeat_ngram_size=search.no_repeat,
            bad_words_ids=[word for word in avoided if len(word) == 1] or None,
            stopping_criteria=[watch],
        ).sequences[0]
        return Draft(text(tokens), complete=len(tokens[start:]) < search.max_tokens)

    def _generate(self, prompt: Prompt, **options: object) -> Any:  # noqa: ANN401
        words = prompt.text
        for token in map(str, self._tokenizer.added_tokens_decoder.values()):
            if token.strip():  # a processor finds its markers by their text, so break those up
                words = words.replace(token, f"{token[0]} {token[1:]}")
        if getattr(self._processor, "chat_template", None):
            content = [{"type": "image"}, {"type": "text", "text": words}]
            chat = [{"role": "user", "content": content}]
            words = self._processor.apply_chat_template(chat, add_generation_prompt=True)
        else:
            words = f"Question: {words} Answer:"
        if prompt.opening:
            words += prompt.opening if words[-1].isspace() else f" {prompt.opening}"
        inputs = self._processor(images=[prompt.sight], text=[words], return_tensors="pt")
        try:
            return self._model.generate(
                **inputs.to(self._model.device, self._model.dtype),
                do_sample=False,
                return_dict_in_generate=True,
                **options,
            )
        except RuntimeError as error:
            raise EngineError(f"transformers failed: {error}") from error
