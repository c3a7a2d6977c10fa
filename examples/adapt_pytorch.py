"""Adapt your own PyTorch detector with RealComm's settings. Usage: python examples/adapt_pytorch.py RELEASE

Replace `Network` with your model, and load its weights in place of the first call to `adapt`.
"""

import copy
import sys

import torch

import realcomm_data as rc

LENGTH = 64_600


class Network(torch.nn.Module):
    """Waveforms [batch, samples] to logits [batch, 2]: spoof, then bona fide."""

    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Conv1d(129, 32, 3), torch.nn.ReLU())
        self.head = torch.nn.Linear(32, 2)

    def forward(self, audio):
        spectrum = torch.stft(audio, 256, 160, window=torch.hann_window(256), return_complex=True).abs()
        spectrum = torch.log(spectrum + 1e-4)
        return self.head(self.layers(spectrum - spectrum.mean((1, 2), keepdim=True)).mean(2))


def adapt(network, data, epochs, workers=0):
    loader = torch.utils.data.DataLoader(data, batch_size=16, shuffle=True, num_workers=workers)
    optimiser = torch.optim.Adam(network.parameters(), lr=3e-3)
    network.train()
    for epoch in range(epochs):
        data.set_epoch(epoch)  # new crops and new augmentation
        for batch in loader:
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(network(batch["audio"]), batch["label"]).backward()
            optimiser.step()
    return network.eval()


@torch.inference_mode()
def scores(network, clips):
    found = {}
    for batch in clips.batches(32):
        logits = network(torch.from_numpy(batch["audio"]))
        found.update(zip(batch["id"], (logits[:, 1] - logits[:, 0]).tolist(), strict=True))
    return found


def experiment(release, epochs=3, length=LENGTH):
    def data(setting):
        return rc.mixture(release, setting, call_share=0.5, length=length, crop="random")

    torch.manual_seed(0)
    networks = {"F": adapt(Network(), data("F"), epochs)}
    for setting in ("A", "T", "A+T"):
        networks[setting] = adapt(copy.deepcopy(networks["F"]), data(setting), epochs)
    test = rc.load(release, "all", "test", length=length)
    results = rc.evaluate(release, {name: scores(network, test) for name, network in networks.items()}).results
    return results[results["by"].isna()][["system", "domain", "eer", "eer_low", "eer_high"]]


if __name__ == "__main__":
    print(experiment(sys.argv[1]).to_string(index=False))
