# yaml-language-server: $schema=abn.schema.json
# The standard protocol. Results can be compared across years while the seed, the harness of the
# controlled track and the grid stay the same.
name: standard-{version}-{name}

tasks:
  - file: tasks.jsonl
    exclude: {{tier: long-horizon}}
    suite: standard-{version}
    created: {created}
    graders: {{type: numeric, dimension: correct}}
  - file: tasks.jsonl
    filter: {{tier: long-horizon}}
    suite: standard-{version}
    created: {created}
    graders:
      type: command
      run: 'test "$(grep -rn . work | LC_ALL=C sort)" = "$WANTED"'
      env: {{WANTED: "{{{{ target }}}}"}}
      dimension: correct
artifacts: [work]

grid:
  agents: {agents}
  base_budget: {base}
  output_tokens: {budgets}
  time: {times}
  regime: [per-agent, total]
  topology: [independent, hierarchical]
  merge: vote
  repeats: {repeats}

max_cost: {cap} # dollars. A run that reaches it reports on a fair sample; raise it to go on

systems:
{systems}
