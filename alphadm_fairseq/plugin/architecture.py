"""The paper's model: fairseq's LSTM at the paper's sizes."""

from argparse import Namespace

from fairseq.models import register_model_architecture
from fairseq.models.lstm import base_architecture


@register_model_architecture("lstm", "lstm_alphadm_iwslt14")
def lstm_alphadm_iwslt14(args: Namespace) -> None:
    """One bidirectional encoder layer and one decoder layer, with Luong's general attention.

    Input feeding and weights from U(−0.1, 0.1) are fairseq's own. As in the authors' code,
    --dropout applies to the attentional output alone.
    """

    def default(name: str, value: object) -> None:
        setattr(args, name, getattr(args, name, value))

    default("encoder_embed_dim", 256)
    default("encoder_hidden_size", 128)  # in each direction
    default("encoder_bidirectional", True)
    default("encoder_layers", getattr(args, "decoder_layers", 1))
    default("decoder_layers", args.encoder_layers)  # fairseq needs the two to be equal
    default("decoder_embed_dim", 256)
    default("decoder_hidden_size", 256)
    default("decoder_out_embed_dim", args.decoder_hidden_size)  # no layer between the two
    default("dropout", 0.3)
    default("encoder_dropout_in", 0.0)
    default("encoder_dropout_out", 0.0)
    default("decoder_dropout_in", 0.0)
    base_architecture(args)
