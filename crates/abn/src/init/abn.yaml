# yaml-language-server: $schema=abn.schema.json
name: first

tasks:
  - file: tasks.jsonl

graders:
  - type: numeric

systems:
  small:
    # Runs on this machine, after a download of 269 MB.
    model:
      provider: local
      name: HuggingFaceTB/SmolLM2-135M-Instruct
      price: free
  # hosted:
  #   model: openai/gpt-6.2-sol      # reads OPENAI_API_KEY; the price is built in
  # served:
  #   model:
  #     provider: openai-chat        # any compatible server
  #     name: my-model
  #     base_url: http://127.0.0.1:8000/v1
  #     price: {input: 2, output: 10}  # dollars per million tokens

grid:
  agents: [1, 3, 5]
  output_tokens: [50, 200]

max_cost: 1 # dollars, across all runs of this experiment
