"""How well the day checks work: on real daily counts, on real flights, and on the example month."""
