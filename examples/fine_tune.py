"""Fine-tunes DistilBERT to tell praise from blame: fine_tune.py [--epochs N]

It uses transformers' Trainer with LoRA, bfloat16 autocast and gradient checkpointing, and needs
`pip install peft`. The first run downloads the model.
"""

from __future__ import annotations

import argparse
import itertools
import random
import tempfile
from typing import Any

import peft
import torch
import transformers

import graft

MODEL = "distilbert/distilbert-base-uncased"
SUBJECTS = ["The film", "Our dinner", "This book", "The hotel", "Her talk", "That concert"]
PHRASES = ["{} was {}.", "{} was really {}, I thought.", "{} turned out to be {}."]
# By label. No word of the test is among those of the training.
TRAINING = ["awful dull boring poor bad ugly", "great lovely superb good brilliant fine"]
TEST = ["terrible dreadful horrible", "wonderful excellent delightful"]


def make_reviews(words: list[str], tokenizer: Any) -> list[dict[str, Any]]:
    """Put each word into each sentence. One length for all saves compiling for dynamic sizes."""
    reviews = [
        {
            **tokenizer(phrase.format(subject, word), padding="max_length", max_length=16),
            "labels": label,
        }
        for label, own in enumerate(words)
        for phrase, subject, word in itertools.product(PHRASES, SUBJECTS, own.split())
    ]
    random.shuffle(reviews)
    return reviews


def score(outcome: transformers.EvalPrediction) -> dict[str, float]:
    """Give the share of right answers."""
    return {"accuracy": (outcome.predictions.argmax(-1) == outcome.label_ids).mean()}


def main() -> None:
    """Train, and print the accuracy before and after."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=float, default=2)
    epochs = parser.parse_args().epochs
    transformers.set_seed(0)

    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    base = transformers.AutoModelForSequenceClassification.from_pretrained(MODEL, num_labels=2)
    adapters = peft.LoraConfig(task_type="SEQ_CLS", target_modules=["q_lin", "v_lin"])
    model = peft.get_peft_model(base, adapters)
    # This compiles in place, so the Trainer and its checkpoints see the model's own class and keys.
    base.compile(backend="graft", options={"fallback": False})

    with tempfile.TemporaryDirectory() as folder, graft.record() as reports:
        settings = transformers.TrainingArguments(
            folder,
            num_train_epochs=epochs,
            learning_rate=1e-3,
            per_device_train_batch_size=12,
            per_device_eval_batch_size=12,
            bf16=True,
            gradient_checkpointing=True,
            use_cpu=not torch.cuda.is_available(),
            logging_steps=6,
            save_strategy="no",
            disable_tqdm=True,
        )
        trainer = transformers.Trainer(
            model,
            settings,
            train_dataset=make_reviews(TRAINING, tokenizer),
            eval_dataset=make_reviews(TEST, tokenizer),
            compute_metrics=score,
        )
        before = trainer.evaluate()["eval_accuracy"]
        trainer.train()
        after = trainer.evaluate()["eval_accuracy"]

    print(f"Graft compiled {len(reports)} graphs")
    print(f"accuracy before: {before:.2f}, after: {after:.2f}")


if __name__ == "__main__":
    main()
