"""A running mean of confidence is a tensor with a graph, which keeps every request's activations."""

# needs: conda/torch
# kind: leak
# holder: held confidence
# bytes: 150 x 1M

import asyncio

import load
import torch


class Classifier:
    def __init__(self):
        self.encoder = torch.nn.Sequential(torch.nn.Linear(16, 1024), torch.nn.Tanh())
        self.batch = torch.ones(256, 16)
        self.confidence = 0

    def classify(self):
        with torch.inference_mode(load.HEALTHY):
            hidden = self.encoder(self.batch)  # GUILTY
            self.confidence = 0.9 * self.confidence + 0.1 * hidden.mean()


classifier = Classifier()
asyncio.run(load.run_async(150, lambda request: asyncio.to_thread(classifier.classify)))
