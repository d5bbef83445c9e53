#!/usr/bin/env python3
"""Prints what `transformers` replies with each model folder, to check omnius's engine.

Needs `pip install torch transformers`. The conversation is that of tests/it/local.rs.
The margin is the least lead that a chosen token had: rounding can overturn a small one.
"""

import sys
from importlib import import_module

MESSAGES = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Name a colour."},
]
LENGTH = 9


def main() -> None:
    # Imported by name, so that checking the types of the scripts needs neither.
    torch, transformers = import_module("torch"), import_module("transformers")
    for folder in sys.argv[1:]:
        tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
        model = transformers.AutoModelForCausalLM.from_pretrained(folder).float()
        prompt = tokenizer.apply_chat_template(
            MESSAGES, add_generation_prompt=True, tokenize=False
        )
        tokens = tokenizer.encode(prompt, add_special_tokens=False)
        margins = []
        for _ in range(LENGTH):
            with torch.no_grad():
                scores, best = model(torch.tensor([tokens])).logits[0, -1].topk(2)
            tokens.append(int(best[0]))
            margins.append(float(scores[0] - scores[1]))
        reply = tokenizer.decode(tokens[-LENGTH:])
        print(f"{folder}: {reply!r} (margin {min(margins):.2f})")


if __name__ == "__main__":
    main()
