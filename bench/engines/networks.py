"""ResNet-18, MobileNetV2 and GPT-2 (124M) in PyTorch, with random weights. `networks.py FOLDER` exports two."""

import importlib
import sys
from typing import Any

# Only the benchmark's own interpreter has it.
torch: Any = importlib.import_module("torch")
nn = torch.nn


class Residual(nn.Module):  # type: ignore[misc, name-defined]
    def __init__(self, body: Any, shortcut: Any) -> None:
        super().__init__()
        self.body, self.shortcut = body, shortcut

    def forward(self, x: Any) -> Any:
        return self.body(x) + self.shortcut(x)


def conv(inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1) -> list[Any]:
    return [nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False), nn.BatchNorm2d(outputs)]


def classifier(layers: list[Any], width: int) -> Any:
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 1000)).eval()


def resnet() -> Any:
    layers, width = [*conv(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)], 64
    for outputs in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = outputs // width
        body = nn.Sequential(*conv(width, outputs, 3, stride), nn.ReLU(True), *conv(outputs, outputs, 3))
        shortcut = nn.Sequential(*(conv(width, outputs, 1, stride) if stride > 1 else []))
        layers, width = [*layers, Residual(body, shortcut), nn.ReLU(True)], outputs
    return classifier(layers, width)


def mobilenet() -> Any:
    layers, width = [*conv(3, 32, 3, 2), nn.ReLU6(True)], 32
    for outputs, repeats, stride in [
        (16, 1, 1),
        (24, 2, 2),
        (32, 3, 2),
        (64, 4, 2),
        (96, 3, 1),
        (160, 3, 2),
        (320, 1, 1),
    ]:
        for repeat in range(repeats):
            wide = width if outputs == 16 else 6 * width
            expand = [*conv(width, wide, 1), nn.ReLU6(True)] if wide > width else []
            filters = conv(wide, wide, 3, 1 if repeat else stride, wide)
            body = nn.Sequential(*expand, *filters, nn.ReLU6(True), *conv(wide, outputs, 1))
            layers.append(Residual(body, nn.Identity()) if repeat else body)
            width = outputs
    return classifier([*layers, *conv(width, 1280, 1), nn.ReLU6(True)], 1280)


class Gpt2:
    WIDTH, HEADS, LAYERS, WORDS = 768, 12, 12, 50257

    def __init__(self) -> None:
        def weights(rows: int, columns: int) -> Any:
            return torch.empty(rows, columns).uniform_(-0.03, 0.03)

        width = self.WIDTH
        self.words, self.places = weights(self.WORDS, width), weights(1024, width)
        shapes = [(width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)]
        self.layers = [[weights(*shape) for shape in shapes] for _ in range(self.LAYERS)]

    def generate(self, prompt: int, count: int) -> None:
        """Greedy, with a KV cache that grows by concatenation."""
        functional, tokens, start = nn.functional, torch.arange(prompt), 0
        caches = [torch.empty(2, self.HEADS, 0, 64)] * self.LAYERS
        for _ in range(count):
            x = self.words[tokens] + self.places[start : start + len(tokens)]
            for layer, (attend, project, up, down) in enumerate(self.layers):
                parts = (
                    (functional.layer_norm(x, [self.WIDTH]) @ attend).view(-1, 3, self.HEADS, 64).permute(1, 2, 0, 3)
                )
                cache = caches[layer] = torch.cat([caches[layer], parts[1:]], 2)
                seen = functional.scaled_dot_product_attention(parts[0], cache[0], cache[1], is_causal=start == 0)
                x = x + seen.transpose(0, 1).flatten(1) @ project
                x = x + functional.gelu(functional.layer_norm(x, [self.WIDTH]) @ up) @ down
            start += len(tokens)
            tokens = (self.words @ functional.layer_norm(x[-1], [self.WIDTH])).argmax().view(1)


if __name__ == "__main__":
    for network in (resnet, mobilenet):
        axes = {"x": {0: "batch", 2: "height", 3: "width"}}
        path = f"{sys.argv[1]}/{network.__name__}.onnx"
        torch.onnx.export(network(), torch.ones(1, 3, 224, 224), path, input_names=["x"], dynamic_axes=axes)
