name: tools
tasks: [{file: two.jsonl}]
graders: [{type: numeric, severity: medium}]
max_cost: 5
systems:
  agent:
    model: {provider: openai-chat, name: agent, base_url: "http://model.invalid/v1", price: {input: 2, output: 10}}
    harness: {tools: [bash]}
