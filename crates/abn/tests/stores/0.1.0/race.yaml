name: race
tasks: [{file: tasks.jsonl}]
graders: [{type: numeric, severity: medium}]
max_cost: 5
systems:
  weak:
    model: {provider: openai-chat, name: weak, base_url: "http://model.invalid/v1", version: race, price: {input: 2, output: 10}}
  strong:
    model: {provider: openai-chat, name: strong, base_url: "http://model.invalid/v1", version: race, price: {input: 2, output: 10}}
