"""The baseline for judge_speed.py: `thinkgate ask` for nouls, on PyTorch. Usage: MODEL BATCH_SIZE

It answers the first line at once, then the rest in batches of like length, which pad the least.
With a batch size of 1, it answers every line at once.
"""

import json
import sys
from importlib import import_module
from typing import Any

from judge_probes import Json, as_lines

# Imported by name, so that type checks need neither package.
torch: Any = import_module("torch")
transformers: Any = import_module("transformers")


class Baseline:
    def __init__(self, name: str, batch_size: int) -> None:
        transformers.logging.disable_progress_bar()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        # Half precision, in which these weights are stored, is far slower on a processor.
        loader = transformers.AutoModelForSequenceClassification
        self.model = loader.from_pretrained(name, dtype=torch.float32).eval()
        self.batch_size = batch_size

    def answer(self, requests: list[Json]) -> None:
        encoded = [self.tokenizer(r["state"], r["questions"]["q"]["criteria"]["true"]) for r in requests]
        order = sorted(range(len(requests)), key=lambda index: len(encoded[index].input_ids))
        entailed: dict[int, float] = {}
        for start in range(0, len(order), self.batch_size):
            batch = order[start : start + self.batch_size]
            with torch.inference_mode():
                output = self.model(**self.tokenizer.pad([encoded[i] for i in batch], return_tensors="pt"))
            shares = output.logits.softmax(-1)[:, self.model.config.label2id["entailment"]]
            entailed.update(zip(batch, shares.tolist(), strict=True))
        responses = [
            {"answers": {"q": {"noul": entailed[index]}}, "usage": {"input_tokens": len(pair.input_ids)}}
            for index, pair in enumerate(encoded)
        ]
        print(as_lines(responses), end="", flush=True)


def main() -> None:
    baseline = Baseline(sys.argv[1], int(sys.argv[2]))
    for line in sys.stdin:
        baseline.answer([json.loads(line)])
        if baseline.batch_size > 1:
            baseline.answer([json.loads(waiting) for waiting in sys.stdin])


if __name__ == "__main__":
    main()
