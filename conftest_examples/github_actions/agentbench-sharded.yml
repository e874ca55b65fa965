# The gate of agentbench.yml, with the tasks spread over several machines. Use it in place of that file's `gate` job,
# and keep the `baseline` job, with the same variables.
name: agentbench-sharded

on:
  pull_request:

permissions:
  contents: read

# A new commit stops the run that it makes pointless.
concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

env:
  AGENT: my_agent
  BENCHMARK: bigcodebench
  BASELINE: baseline.json
  BUDGET: "100" # US dollars for each run, which the shards divide.
  AGENTBENCH_CACHE: /home/runner/.cache/agentbench

jobs:
  shard:
    # Forks and Dependabot get no key. The gate below fails for them.
    if: github.event.pull_request.head.repo.full_name == github.repository && github.actor != 'dependabot[bot]'
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          fetch-depth: 0
      # With the pull request's own baseline, a change could lower its own bar.
      - name: Take the base branch's baseline
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: git show "$BASE:$BASELINE" > "$RUNNER_TEMP/baseline.json"
      - uses: actions/setup-python@v5
        with:
          # The last one runs pytest, and has current model prices. BigCodeBench's libraries are pinned for 3.10.
          python-version: |
            3.10
            3.12
          cache: pip
      - name: Install the agent and the sandbox
        run: |
          pip install -r requirements.txt
          sudo apt-get update -qq
          sudo apt-get install -y -qq bubblewrap
          # Ubuntu's AppArmor rules forbid the user namespace that bubblewrap needs.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Restore the data and the libraries
        id: cache
        uses: actions/cache/restore@v4
        with:
          path: ~/.cache/agentbench
          key: agentbench-${{ runner.os }}-${{ env.BENCHMARK }}-${{ hashFiles('requirements.txt') }}
      # A missing or damaged baseline would otherwise come to light only after every shard was paid for.
      - name: Check the baseline
        run: pytest --collect-only -qq --agent="$AGENT" --agentbench="$BENCHMARK" --agentbench-baseline="$RUNNER_TEMP/baseline.json"
      - name: Run a shard
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          SHARD: ${{ matrix.shard }}
          SHARDS: ${{ strategy.job-total }}
        # Status 1 means wrong answers or errors, which are for the gate to judge.
        run: >
          pytest --agent="$AGENT" --agentbench="$BENCHMARK" -n 4 --agentbench-budget="$BUDGET"
          --agentbench-results="shards/$SHARD" --agentbench-shard="$SHARD/$SHARDS" --tb=no || [ $? -eq 1 ]
      - name: Keep the data and the libraries, whatever the verdict
        if: ${{ !cancelled() && steps.cache.outcome == 'success' && steps.cache.outputs.cache-hit != 'true' && matrix.shard == 1 }}
        uses: actions/cache/save@v4
        with:
          path: ~/.cache/agentbench
          key: ${{ steps.cache.outputs.cache-primary-key }}
      - name: Hand the shard over
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          overwrite: true
          path: shards

  gate:
    needs: shard
    # Also after a shard has failed, or was skipped or cancelled, because a skipped job would count as passed.
    if: always()
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      actions: read
      contents: read
      pull-requests: write
    steps:
      # This job fails rather than being skipped, because GitHub counts a skipped check as passed.
      - name: Check that this run gets the key
        id: key
        env:
          HEAD_REPOSITORY: ${{ github.event.pull_request.head.repo.full_name }}
        run: |
          if [ "$HEAD_REPOSITORY" != "$GITHUB_REPOSITORY" ] || [ "$GITHUB_ACTOR" = 'dependabot[bot]' ]; then
            echo '::error::The gate did not run, since forks and Dependabot get no key. Review the change, then push it to a branch of this repository.'
            exit 1
          fi
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          fetch-depth: 0
      # With the pull request's own baseline, a change could lower its own bar.
      - name: Take the base branch's baseline
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: git show "$BASE:$BASELINE" > "$RUNNER_TEMP/baseline.json"
      # The report sets the baseline's answers beside the new ones, if it finds their run next to the baseline.
      - name: Fetch the baseline's run
        continue-on-error: true
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          name="agentbench-baseline-$(sha256sum < "$RUNNER_TEMP/baseline.json" | cut -c 1-16)"
          ours='[.artifacts[] | select(.expired | not) | .workflow_run | select(.head_repository_id == .repository_id) | .id][0] // empty'
          run=$(gh api "repos/$GITHUB_REPOSITORY/actions/artifacts?name=$name" --jq "$ours")
          if [ -n "$run" ]; then
            gh run download "$run" --repo "$GITHUB_REPOSITORY" --name "$name" --dir "$RUNNER_TEMP/baseline-run"
          else
            echo "::notice::The baseline's run is not stored, so the report lacks its answers. Start agentbench.yml by hand to make a new baseline."
          fi
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
          cache: pip
      - name: Install the plugin
        run: pip install -r requirements.txt
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: shards
          merge-multiple: true
      # The gate has the settings that pytest had in the shards. This also fails if an ordinary test did.
      - name: Merge the shards, and run the gate
        run: agentbench merge shards/* --output=results --baseline="$RUNNER_TEMP/baseline.json"
      - name: Draw the report
        if: ${{ !cancelled() && hashFiles('results/summary.json') != '' }}
        run: agentbench report results --against="$RUNNER_TEMP/baseline.json" --html=report.html
      - name: Attach the report
        id: report
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: agentbench-report
          overwrite: true
          path: |
            report.html
            results
      - name: Write or update the comment
        if: ${{ !cancelled() && steps.key.outcome == 'success' }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
          LINK: ${{ steps.report.outputs.artifact-url }}
        run: |
          marker='<!-- pytest-agentbench -->'
          # Otherwise an earlier commit's verdict would stay up.
          cp results/summary.md comment.md || printf '%s\nThe run ended without results.\n' "$marker" > comment.md
          printf '\n[The report](%s)\n' "${LINK:-$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID}" >> comment.md
          issues="repos/$GITHUB_REPOSITORY/issues"
          ours=".[] | select(.user.login == \"github-actions[bot]\" and (.body | startswith(\"$marker\"))) | .id"
          id=$(gh api --paginate "$issues/$NUMBER/comments" --jq "$ours" | tail -n 1)
          if [ -n "$id" ]; then
            gh api --silent --method PATCH "$issues/comments/$id" --field body=@comment.md
          else
            gh api --silent --method POST "$issues/$NUMBER/comments" --field body=@comment.md
          fi
