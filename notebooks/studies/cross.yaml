title: Four ways to train, under every test
description: |
  One English-German Transformer is continued four ways: as it is (*plain*), with BERT (*fused*), with
  phrase-aware training and phrase drop (*PAT*), and on swapped sources (*hardened*). All four are then
  audited, which attacks and Purity-tests them, and probed. Hardening takes more updates than the
  others, so the audit also has a plain model that took as many (*longer*).

  The first three are those of the studies `word-order` and `pat`, so `reference` trains them once.
  Purity needs the spaCy model `en_core_web_sm`.

stages:
  en-de-start:
    notebook: train
    title: The starting point
    parameters:
      dataset: multi30k

  control-1:
    notebook: train
    title: Plain
    parameters: &plain
      <<: &continued
        dataset: multi30k
        max_updates: 800
        learning_rate: 0.003
        warmup: 100
        validate_every: 100
        average: 4
      patience: 0
      warm_start: ${en-de-start}/model

  en-de-fused:
    notebook: train
    title: Fused with BERT
    parameters:
      <<: *plain
      bert: google-bert/bert-base-uncased

  search:
    notebook: pat
    title: Phrase-aware
    parameters:
      <<: *continued
      baseline: ${en-de-start}/model
      control: ${control-1}
      alpha: [0, 0.15, 0.3, 0.45, 0.6]
      amplitude: [1.0, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6]
      form: [relative, difference, ratio]
      tune_updates: 120

  control-longer:
    notebook: train
    title: Plain, for as long as the hardened model
    parameters: &longer
      <<: *plain
      max_updates: 3000
      validate_every: 200
      average: 10

  hardened:
    notebook: train
    title: Hardened against swaps
    parameters:
      <<: *longer
      noise: [swap]
      noise_p: 0.3
      noise_share: 0.6
      dropout: 0.15  # The noise regularises too.

  audit:
    title: Attacks and Purity
    parameters:
      systems:
        <<: &systems
          plain: ${control-1}/model
          fused: ${en-de-fused}/model
          PAT: ${search}/model
          hardened: ${hardened}/model
        longer: ${control-longer}/model
      source: multi30k:test.en
      probabilities: [0.3]
      search_lines: 100
      parser: spacy

  probe:
    title: Probes
    parameters:
      encoders: *systems
      treebank: gum
      tasks: [Distance, Depth, BShift]  # GUM is too small for the other two.
      layers: last
      masks: []
      untrained: false
      max_train: 3000  # As in word-order, which has the untrained controls.
