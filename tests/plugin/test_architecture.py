from types import SimpleNamespace

from fairseq import models
from fairseq.data import Dictionary

from ..in_process import parse


def build(source_size, target_size, *flags):
    dictionaries = {"source_dictionary": source_size, "target_dictionary": target_size}
    for name, size in dictionaries.items():
        dictionaries[name] = dictionary = Dictionary()
        for i in range(size - dictionary.nspecial):
            dictionary.add_symbol(str(i))
    args = parse("data", "--arch", "lstm_alphadm_iwslt14", *flags)
    return models.build_model(args, SimpleNamespace(**dictionaries))


def test_the_papers_size_initialisation_and_dropout():
    model = build(32_013, 22_826)
    assert round(sum(p.numel() for p in model.parameters()) / 1e6, 2) == 21.29
    assert all(0.09 < p.abs().max() <= 0.1 for p in model.parameters())
    rates = {name: module.p for name, module in model.named_modules() if getattr(module, "p", 0)}
    assert rates == {"decoder.dropout_out_module": 0.3}


def test_sizes_can_be_overridden():
    model = build(9, 9, "--decoder-hidden-size", "12", "--encoder-layers", "2", "--dropout", "0.1")
    assert len(model.decoder.layers) == model.encoder.num_layers == 2
    assert model.decoder.fc_out.in_features == 12
    assert model.decoder.dropout_out_module.p == 0.1
