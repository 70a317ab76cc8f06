# SimpleAug without its yes/no rows: the rules' answers alone.
name: simpleaug
recipe: basic
rules_only: true
paraphrase_model: google-bert/bert-base-uncased
