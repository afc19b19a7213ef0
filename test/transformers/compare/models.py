"""Hugging Face's side of models.lua: `models.py answer|reload FOLDER`, for FOLDER/cases.json."""
import json
import sys
import warnings
from pathlib import Path

import peft
import torch
import transformers
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer

warnings.filterwarnings("ignore", module="peft")
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

CLASSES = {
    "none": transformers.AutoModel,
    "language": transformers.AutoModelForCausalLM,
    "sequence": transformers.AutoModelForSequenceClassification,
    "token": transformers.AutoModelForTokenClassification,
    "image": transformers.AutoModelForImageClassification,
}


def load(case, source, **options):
    return CLASSES[case["head"]].from_pretrained(source, dtype=torch.float32, **options)


def scramble(parameters):
    """Biases and norms begin as constants, which would hide a mistake in them."""
    for parameter in parameters:
        parameter.data += 0.1 * torch.randn_like(parameter)


def make(case, folder):
    model = CLASSES[case["head"]].from_config(transformers.AutoConfig.for_model(**case["config"]))
    scramble(model.parameters())
    model.save_pretrained(folder, max_shard_size="20KB")


def draw_inputs(case, config):
    if config.model_type == "vit":
        return {"pixel_values": torch.randn(2, config.num_channels, *[config.image_size] * 2)}
    mask = (torch.arange(24) < torch.tensor([[9], [24], [9], [17]])).long()
    ids = torch.randint(5, config.vocab_size, mask.shape)
    if "config" not in case:  # on random tokens, SmolLM2 in float is far from itself in double
        prose = transformers.AutoTokenizer.from_pretrained(case["model"])(Path("LICENSE").read_text())
        ids = torch.tensor(prose.input_ids[: mask.numel()]).view_as(mask)
    inputs = {"input_ids": ids.masked_fill(mask == 0, config.pad_token_id or 0), "attention_mask": mask}
    if getattr(config, "type_vocab_size", 0) > 1:
        inputs["token_type_ids"] = torch.randint(2, mask.shape)
    return inputs


def draw_labels(head, config, inputs):
    if head in ("sequence", "image"):
        return torch.randint(config.num_labels, (len(next(iter(inputs.values()))),))
    ids = inputs["input_ids"]
    labels = ids if head == "language" else torch.randint(config.num_labels, ids.shape)
    return labels.masked_fill(inputs["attention_mask"] == 0, -100)


def output_of(model, inputs):
    result = model(**inputs)
    output = result.logits if "logits" in result else result.last_hidden_state
    padded = output.dim() == 3 and "attention_mask" in inputs
    return (output * inputs["attention_mask"][..., None] if padded else output).detach()


def embed(case, source):
    return SentenceTransformer(str(source)).encode(case["texts"], convert_to_tensor=True)


def answer(case, folder):
    if "config" in case:
        make(case, case["model"])
    model = load(case, case["model"]).eval()
    inputs = draw_inputs(case, model.config)
    found = {**inputs, "output": output_of(model, inputs)}
    if case["head"] != "none":
        found["labels"] = draw_labels(case["head"], model.config, inputs)
        loss = model(**inputs, labels=found["labels"]).loss
        loss.backward()
        found["loss"] = loss.detach()[None]
        found["gradient"] = torch.stack([x.grad.double().norm() for x in model.parameters()]).norm()[None]
    if case["head"] == "language":
        prompt = inputs["input_ids"][1:2]
        options = {"attention_mask": torch.ones_like(prompt), "max_new_tokens": 24, "min_new_tokens": 24}
        found["written"] = model.generate(prompt, do_sample=False, repetition_penalty=1.3, **options)[0, 24:]
    if "config" in case:
        task = {"language": "CAUSAL_LM", "sequence": "SEQ_CLS", "token": "TOKEN_CLS"}.get(case["head"])
        targets = "all-linear" if case["head"] == "language" else case["targets"]
        model = peft.get_peft_model(model, peft.LoraConfig(task_type=task, r=3, lora_alpha=5, target_modules=targets))
        scramble(x for x in model.parameters() if x.requires_grad)
        model.save_pretrained(folder / "peft")
        found["adapted"] = output_of(model.eval(), inputs)
    if "texts" in case:
        found["vectors"] = embed(case, case["model"])
    save_file({key: x.contiguous() for key, x in found.items()}, folder / "expected.safetensors")


def reload(case, folder):
    expected = load_file(folder / "expected.safetensors")
    names = ("input_ids", "attention_mask", "token_type_ids", "pixel_values")
    inputs = {key: x for key, x in expected.items() if key in names}
    model, report = load(case, folder / "saved", output_loading_info=True)
    strays = [key for key in [*report["missing_keys"], *report["unexpected_keys"]] if "pooler" not in key]
    assert not strays, strays
    found = {"saved": output_of(model.eval(), inputs)}
    found["adapted"] = output_of(peft.PeftModel.from_pretrained(model, folder / "adapter").eval(), inputs)
    found["merged"] = output_of(load(case, folder / "merged").eval(), inputs)
    if "texts" in case:
        found["vectors"] = embed(case, folder / "embedder")
    save_file({key: x.contiguous() for key, x in found.items()}, folder / "reloaded.safetensors")


if __name__ == "__main__":
    step, root = {"answer": answer, "reload": reload}[sys.argv[1]], Path(sys.argv[2])
    for case in json.loads((root / "cases.json").read_text()):
        torch.manual_seed(1)
        step(case, Path(case["folder"]))
