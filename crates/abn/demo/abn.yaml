# Is one answer from a larger model better value than a vote among many from a smaller one?
name: demo
tasks:
  - file: sums.jsonl # two-digit sums; each reply is started for the model, as in "12 + 35 ="
graders:
  - type: numeric
systems:
  smollm2-135m:
    model:
      provider: local
      name: HuggingFaceTB/SmolLM2-135M-Instruct
      params:
        temperature: 1.2 # a vote needs samples that differ
        stop: [".", "\n"] # ends the reply after the number, since one cut short is no answer
  smollm2-360m:
    model:
      provider: local
      name: HuggingFaceTB/SmolLM2-360M-Instruct
      params:
        temperature: 1.2
        stop: [".", "\n"]
grid:
  agents: [1, 2, 4, 10]
  output_tokens: [8]
