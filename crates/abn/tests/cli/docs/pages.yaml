# What the manual's commands take for granted. A page starts in a folder that `common` in ../fixtures.sh
# has filled, with its own first whole experiment, if any, in ../page.yaml. A guide starts in an empty one.
#
# A page has `needs` if it takes a real component, a script to run `before` it, and special `commands`.
# The first of those whose `with` is in a command (`$` is its end) gives its scripts `before` and `after`,
# the `status` that it must have if that is not 0, and something that it `says`. A page can also state a
# status itself, with the comment `# exits with 1`.

addresses:
  # Only a vendor's own host has list prices.
  --shadow https://api.openai.com/v1: --shadow $MOCK --shadow-price 2,10
  https://api.openai.com/v1: $MOCK
  http://127.0.0.1:8000/v1: $MOCK
  127.0.0.1:8787: $PROXY
  localhost:7233: 127.0.0.1:$FREE_PORT
  temporal.example:7233: 127.0.0.1:$FREE_PORT

everywhere:
  # These two need Hugging Face, so they get only as far as the download.
  - {with: abn demo, status: 2, says: HuggingFaceTB/SmolLM2}    # .ci/package runs it whole
  - with: --recipe gsm8k gsm
    status: 2
    says: cannot download openai/gsm8k
    after: |
      echo '{"question": "Say 1.", "answer": "#### 1"}' >test.jsonl
      abn init --recipe gsm8k gsm --model openai/gpt-6.2-sol --data test.jsonl

pages:
  README.md:
    before: cp ../page.yaml abn.yaml && tasks sum- 10 >tasks.jsonl && rm -r .abn
    commands:
      - {with: abn init$, before: mkdir ../empty && pushd ../empty, after: popd}
      - {with: abn compare abn.yaml, status: 3, says: Undecided}

  docs/ablation.md:
    needs: bubblewrap
    before: |
      tasks sum- 3 >tasks.jsonl
      experiment parts tasks.jsonl mine >abn.yaml
      printf '    harness: {tools: [bash], context_limit: 50000, compaction: summary}\nablate: {}\n' >>abn.yaml

  docs/attribution.md:
    before: tasks refund- 40 >tasks.jsonl && experiment upgrade tasks.jsonl next=weak >abn.yaml && abn run abn.yaml

  docs/audit.md:
    commands:
      - with: --read reader
        before: |
          tasks sum- 2 >tasks.jsonl
          echo "judges: {reader: {provider: openai-chat, name: reader, base_url: '$MOCK', price: free}}" >>abn.yaml
          abn run abn.yaml

  docs/calibration.md:
    commands:
      - {with: --read sheet.csv, before: fill sheet.csv}
      - with: judgments.csv
        before: |
          echo subset,judge,prompt,item,human_label,verdict_original_order,verdict_swapped_order >judgments.csv
          printf 'all,one,plain,%d,1,1,2\n' {1..10} >>judgments.csv

  docs/chronology.md:
    before: |
      generation() {
          experiment standard tasks.jsonl "$1" >"$1.yaml"
          printf '    released: %s-08-07\n' "$2" >>"$1.yaml"
          abn run "$1.yaml" "${@:3}"
      }
      rm -r .abn
      generation weak 2025 --store earlier && abn export standard --archive 2025.abn --store earlier
      generation strong 2026

  docs/cluster.md:
    needs: Temporal
    before: |
      export ABN_CLUSTER_KEY=0123456789abcdef0123456789abcdef
      rm -r .abn
      "$ABN_TEMPORAL" server start-dev --headless --ip 127.0.0.1 --port "$FREE_PORT" >temporal.log 2>&1 &
      until grep -q Server: temporal.log; do kill -0 $! || return; sleep 0.1; done

  docs/compare.md:
    before: table other gpt-5 >results.csv
    commands:
      - {with: run=previous, before: "experiment upgrade tasks.jsonl base next >abn.yaml && abn run abn.yaml"}

  docs/consistency.md:
    needs: bubblewrap and python3
    before: |
      cp "$REPOSITORY"/examples/payments/{record.yaml,*.py} . && mv record.yaml abn.yaml
      head -n 1 "$REPOSITORY"/examples/payments/payments.jsonl >payments.jsonl
    commands:
      - {with: --tenant merchant, status: 3, says: retry pass}

  docs/gates.md:
    before: |
      printf 'margin: 0.2\nmax_cost_ratio: 1.5\n' >gates.yaml
    commands:
      - with: main.baseline abn.yaml
        before: |
          experiment upgrade tasks.jsonl next >abn.yaml && abn run abn.yaml
          test -f main.baseline || abn gate upgrade --min-pass-rate 0.5 --save-baseline main.baseline
      - {with: --save-baseline, before: rm main.baseline}

  docs/generators.md:
    needs: python3
    before: |
      SECRET=any
      cat >sums.py <<'END'
      import json, sys
      for line in sys.stdin:
          number = json.loads(line)["values"]
          print(json.dumps({"input": f"What is {number} + 1?", "target": number + 1}))
      END

  docs/perturbations.md:
    before: |
      tasks sum- 10 >tasks.jsonl
      abn corpus freeze abn.yaml june.corpus
      experiment perturbed "june.corpus, perturb: {fallback: 0, lengths: [2000]}" current next >abn.yaml
    commands:
      - {with: abn gate, status: 3, says: Undecided}

  docs/quarantine.md:
    before: tasks t 42 >tasks.jsonl && abn run abn.yaml

  docs/racing.md:
    before: experiment upgrade tasks.jsonl base=weak new >abn.yaml
    commands:
      - {with: --threshold 0.9, status: 3, says: Undecided}

  docs/recipes.md:
    before: mkdir -p ~/mmlu/test && echo 'Which is 1?,1,2,3,4,A' >~/mmlu/test/sums_test.csv

  docs/replay.md:
    before: |
      experiment upgrade tasks.jsonl current=weak next >abn.yaml && abn run abn.yaml
      printf 'id,target\nsum-1,0\n' >chargebacks.csv

  docs/reports.md:
    before: experiment upgrade tasks.jsonl old=weak new >abn.yaml && abn run abn.yaml

  docs/shadow.md:
    commands:
      - {with: --shadow-model candidate, after: stop && traffic 80 --shadow-model candidate}

  docs/sources.md:
    before: cp old.eval last-year.eval
    commands:
      - with: samples.csv.gz
        before: |
          { echo task,score,answer && printf 't1,1,7\n%.0s' {1..80}; } | gzip >samples.csv.gz

  docs/standard.md:
    needs: bubblewrap

  docs/suites.md:
    before: |
      { tasks refund- 8 && tasks sum- 60 | grep '[02468]",' | sed 's/}$/, "suite": "regression"}/'; } >tasks.jsonl
      experiment upgrade tasks.jsonl base=weak >abn.yaml && abn run abn.yaml

  docs/variants.md:
    before: table other gpt-5 >results.csv

  docs/viewer.md:
    before: |
      cp results.csv old-results.csv
      echo 'grid: {agents: [1, 10]}' >>abn.yaml && tasks sum- 17 >tasks.jsonl && abn run abn.yaml

  examples/coding/README.md:
    needs: bubblewrap and python3
    before: cp -R "$REPOSITORY"/examples/coding/* .

  examples/payments/README.md:
    before: cp -R "$REPOSITORY"/examples/payments/*.{yaml,py,csv,jsonl} .
    commands:
      - {with: corpus freeze, says: "20 cases, 20 recorded, with 38 tool calls"}
      - {with: corpus attach, says: 5 later outcomes}
      - {with: abn replay, says: "next 15 5 0 0 20 ... recorded: charge ... replayed: answered decline"}
      - {with: abn perturb, says: repeated-request 5}
      - {with: abn run abn.yaml, says: fixed * 1.000 ... next * 1.000 ... current 0.750}
      - {with: abn consistency, says: called `charge` again}
      # On the average alone it would have been released.
      - {with: --candidate next, says: double charge, after: abn gate abn.yaml --baseline current --candidate next --margin 0.1}

  examples/refund/README.md:
    needs: bubblewrap and python3
    before: cp -R "$REPOSITORY"/examples/refund/* .

  examples/upgrade/README.md:
    before: cp -R "$REPOSITORY"/examples/upgrade/* .
