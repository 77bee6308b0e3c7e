"""fairseq's LSTM encoder and decoder, without padding and with backward passes of their own."""
