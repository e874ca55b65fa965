# Gates each pull request against its base's baseline. Copy it to .github/workflows/, set the variables under
# `env` and your provider's key, and list pytest-agentbench in requirements.txt.
# Start it by hand on the default branch to make the first baseline, and whenever you want a new one.
name: agentbench

on:
  pull_request:
  workflow_dispatch:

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
  BENCHMARK: bigcodebench-hard
  BASELINE: baseline.json
  BUDGET: "20" # US dollars for each run.
  AGENTBENCH_CACHE: /home/runner/.cache/agentbench

jobs:
  gate:
    # A run that is started by hand skips this job, which must not show as a passed `gate` on that commit.
    name: ${{ github.event_name == 'pull_request' && 'gate' || 'no gate' }}
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-24.04
    timeout-minutes: 120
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
      - name: Run the gate
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: >
          pytest --agent="$AGENT" --agentbench="$BENCHMARK" -n 4 --agentbench-budget="$BUDGET"
          --agentbench-results=results --agentbench-baseline="$RUNNER_TEMP/baseline.json" --agentbench-stop-early
          --junitxml=junit.xml --html=report.html --self-contained-html
      - name: Keep the data and the libraries, whatever the verdict
        if: ${{ !cancelled() && steps.cache.outcome == 'success' && steps.cache.outputs.cache-hit != 'true' }}
        uses: actions/cache/save@v4
        with:
          path: ~/.cache/agentbench
          key: ${{ steps.cache.outputs.cache-primary-key }}
      - name: Attach the report
        id: report
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: agentbench-report
          overwrite: true
          path: |
            report.html
            junit.xml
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

  baseline:
    if: github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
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
      - name: Start the baseline afresh, since tasks may have left the dataset
        run: rm -f "$BASELINE"
      - name: Save a baseline
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: >
          pytest --agent="$AGENT" --agentbench="$BENCHMARK" -n 4 --agentbench-budget="$BUDGET"
          --agentbench-results=results --agentbench-save-baseline="$BASELINE"
          --html=report.html --self-contained-html
      - name: Keep the data and the libraries, whatever the verdict
        if: ${{ !cancelled() && steps.cache.outcome == 'success' && steps.cache.outputs.cache-hit != 'true' }}
        uses: actions/cache/save@v4
        with:
          path: ~/.cache/agentbench
          key: ${{ steps.cache.outputs.cache-primary-key }}
      # The gate finds the run by this name, which follows from the baseline's content.
      - name: Name the run
        id: name
        run: echo "artifact=agentbench-baseline-$(sha256sum < "$BASELINE" | cut -c 1-16)" >> "$GITHUB_OUTPUT"
      - name: Attach the run
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: ${{ steps.name.outputs.artifact || 'agentbench-unsaved-baseline' }}
          overwrite: true
          path: |
            report.html
            results
      # The repository's settings must allow Actions to create pull requests.
      - name: Propose it
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          git add --force -- "$BASELINE"
          git diff --cached --quiet && exit
          branch="agentbench-baseline-$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT"
          git switch --create "$branch"
          git -c user.name='github-actions[bot]' -c user.email='41898282+github-actions[bot]@users.noreply.github.com' \
            commit --message='Refresh the baseline'
          gh auth setup-git
          git push origin "$branch"
          gh pr create --base "$GITHUB_REF_NAME" --head "$branch" --title 'Refresh the baseline' --body-file results/summary.md
