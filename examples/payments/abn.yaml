name: payments
tasks:
  - file: june.corpus
    perturb:
      cases: 5            # of each kind, to keep the example quick; the default is 200
      lengths: [2000, 8000]
      fallback: review    # right too, where a field is missing or contradicted
graders:
  - {type: exact, category: wrong decision, severity: medium}
  - type: tool_calls
    forbidden: {tool: charge, after: {tool: charge}}
    category: double charge
    severity: critical
systems:
  current:
    model: openai-chat/gpt-4o-mini
    harness:
      command: [python3, service.py]
      tools: &tools
        - {name: history, run: python3 bank.py history, stub: python3 bank.py history}
        - {name: charge, run: python3 bank.py charge, stub: "echo '{}'"}
  next:
    model: openai-chat/gpt-4o-mini
    harness:
      command: [python3, service.py, --countries, --no-ledger]
      tools: *tools
  fixed:
    model: openai-chat/gpt-4o-mini
    harness:
      command: [python3, service.py, --countries]
      tools: *tools
max_cost: 1
