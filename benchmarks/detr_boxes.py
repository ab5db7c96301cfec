"""A strong detector's boxes on `voc`, to rescore: every query of facebook/detr-resnet-50, with its best class.

python benchmarks/detr_boxes.py DATA_FOLDER OUTPUT_FOLDER [--side 600] [--limit N]

The ResNet runs in bfloat16, and the transformer in float32, since bfloat16 would round boxes to several pixels.
"""

import argparse
import json
import re
import time
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file
from torch.nn.utils import fuse_conv_bn_weights
from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

import scenewise as sw
from scenewise.dataset import Sample
from scenewise.detections import Detections, ImageResult
from scenewise.io.predictions import read_predictions, write_detections
from scenewise.metrics.evaluation import mean_ap

MODEL = "facebook/detr-resnet-50"
MEAN, SPREAD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
NOT_IN_COCO = (0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83)  # ids that have an output but had no boxes to learn from
VOC_SPELLING = {
    "airplane": "aeroplane",
    "couch": "sofa",
    "dining table": "diningtable",
    "motorcycle": "motorbike",
    "potted plant": "pottedplant",
    "tv": "tvmonitor",
}


def resnet_key(key: str) -> str:
    """Return the name that transformers' own ResNet has for a weight of timm's, so that timm is not needed."""
    part = {"conv": "convolution", "bn": "normalization", "0": "convolution", "1": "normalization"}
    key = re.sub(r"model\.(conv|bn)1", lambda m: f"model.embedder.embedder.{part[m[1]]}", key)
    key = re.sub(r"layer(\d)\.", lambda m: f"encoder.stages.{int(m[1]) - 1}.layers.", key)
    key = re.sub(r"\.(conv|bn)(\d)", lambda m: f".layer.{int(m[2]) - 1}.{part[m[1]]}", key)
    return re.sub(r"downsample\.(\d)", lambda m: f"shortcut.{part[m[1]]}", key)


def load() -> DetrForObjectDetection:
    """Return the model, with the ResNet's batch norms folded into its convolutions."""
    settings = json.loads(Path(hf_hub_download(MODEL, "config.json")).read_text())
    del settings["backbone"]
    config = DetrConfig(**settings, backbone_config=ResNetConfig(out_features=["stage4"]))
    weights = load_file(hf_hub_download(MODEL, "model.safetensors"))
    weights = {resnet_key(key): value for key, value in weights.items() if "num_batches" not in key}
    model, report = DetrForObjectDetection.from_pretrained(
        None, config=config, state_dict=weights, output_loading_info=True
    )
    if report["missing_keys"]:
        raise SystemExit(f"the checkpoint has no {sorted(report['missing_keys'])[0]}")
    resnet = model.model.backbone
    for layer in [module for module in resnet.modules() if hasattr(module, "normalization")]:
        conv, norm = layer.convolution, layer.normalization
        statistics = norm.running_mean, norm.running_var, 1e-5, norm.weight, norm.bias
        conv.weight, conv.bias = fuse_conv_bn_weights(conv.weight, None, *statistics)
        layer.normalization = torch.nn.Identity()
    for layer in resnet.modules():
        if isinstance(layer, torch.nn.ReLU):
            layer.inplace = True
    resnet.to(torch.bfloat16, memory_format=torch.channels_last)
    resnet.register_forward_pre_hook(lambda _, given: (given[0].bfloat16(), *given[1:]))
    resnet.register_forward_hook(lambda _, __, maps: [(features.float(), mask) for features, mask in maps])
    return model


@torch.inference_mode()
def detect(model: DetrForObjectDetection, sample: Sample, side: int) -> ImageResult:
    """Return the 100 boxes of one image, whose shorter side is scaled to `side`, and longer to at most 5/3 of it."""
    image = Image.fromarray(sw.load_image(sample.path))
    scale = min(side / min(image.size), side * 5 / 3 / max(image.size))
    scaled = image.resize((round(image.width * scale), round(image.height * scale)), Image.Resampling.BILINEAR)
    pixels = (torch.from_numpy(np.array(scaled)) / 255 - MEAN) / SPREAD
    output = model(pixel_values=pixels[None].permute(0, 3, 1, 2))
    names = {key: name for key, name in sorted(model.config.id2label.items()) if key not in NOT_IN_COCO}
    scores, class_ids = output.logits[0].softmax(-1)[:, list(names)].max(-1)
    centres, sizes = np.hsplit(output.pred_boxes[0].numpy(), 2)
    xyxy = np.hstack([centres - sizes / 2, centres + sizes / 2]).clip(0, 1) * (image.size * 2)
    classes = tuple(VOC_SPELLING.get(name, name) for name in names.values())
    return ImageResult(sample.name, *image.size, Detections(xyxy, scores.numpy(), class_ids.numpy(), classes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets, each under its name")
    parser.add_argument("output", type=Path, help="the folder for train.json and val.json")
    parser.add_argument("--side", type=int, default=600, help="the shorter side in pixels; DETR's own is 800")
    parser.add_argument("--limit", type=int, help="use only the first images of each split")
    options = parser.parse_args()
    model = load()
    for split in ("train", "val"):
        dataset, path = sw.read_dataset(options.data / "voc", split), options.output / f"{split}.json"
        samples, start = dataset.samples[: options.limit], time.process_time()
        results = [detect(model, sample, options.side) for sample in samples]
        cost = (time.process_time() - start) / len(samples)
        write_detections(path, "coco", results[0].detections.classes, results)
        found = read_predictions(path, dataset).detections[: options.limit]
        ap, ap50 = mean_ap([sample.labels for sample in samples], found)
        print(f"{split}: AP {100 * ap:.1f}, AP50 {100 * ap50:.1f}, {1000 * cost:.0f} ms of CPU an image", flush=True)


if __name__ == "__main__":
    main()
