# Comments the plan on a pull request, applies it on merge, and looks for drift every night.
# Each run on the clusters leaves a status page as an artifact.
# Each GitHub environment (staging, prod) needs the secrets KUBECONFIG_YAML, PULUMI_BACKEND_URL and
# PULUMI_CONFIG_PASSPHRASE, and whatever its backend logs in with.
# Repository variables: REPAIR_DRIFT=true makes the nightly run repair drift. STATUS_PAGES=true also puts the
# status pages on GitHub Pages, where anyone can read them unless the site is private.
name: fleet

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read

jobs:
  plan:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    strategy:
      fail-fast: false
      matrix:
        stack: [staging, prod]
    env:
      STACK: ${{ matrix.stack }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2 # the trial merge, and the branch that it goes into
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt && fleettree tools install
      - name: Plan, with no credentials
        run: |
          fleettree plan --stack "$STACK" --base HEAD^1 --format markdown > "$RUNNER_TEMP/plan.md"
          cat "$RUNNER_TEMP/plan.md" >> "$GITHUB_STEP_SUMMARY"
      - name: Comment
        # A fork's token cannot comment. Its plan is in the job's summary.
        if: github.event.pull_request.head.repo.full_name == github.repository
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
        run: gh pr comment "$PULL_REQUEST" --body-file "$RUNNER_TEMP/plan.md"

  clusters:
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-latest
    strategy:
      max-parallel: 1
      # What fails in staging must not reach prod.
      fail-fast: ${{ github.event_name == 'push' || vars.REPAIR_DRIFT == 'true' }}
      matrix:
        stack: [staging, prod]
    environment: ${{ matrix.stack }}
    # Runs that write take turns. One that only looks must not take the place of a merge that waits.
    concurrency: fleet-${{ vars.REPAIR_DRIFT == 'true' && 'push' || github.event_name }}-${{ matrix.stack }}
    env:
      STACK: ${{ matrix.stack }}
      PULUMI_BACKEND_URL: ${{ secrets.PULUMI_BACKEND_URL }}
      PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt && fleettree tools install
      - name: Credentials
        id: credentials
        env:
          KUBECONFIG_YAML: ${{ secrets.KUBECONFIG_YAML }}
        run: |
          : "${PULUMI_BACKEND_URL:?must be set, or the state would be lost with this runner}"
          (umask 077 && printenv KUBECONFIG_YAML > "$RUNNER_TEMP/kubeconfig")
          echo "KUBECONFIG=$RUNNER_TEMP/kubeconfig" >> "$GITHUB_ENV"
      - if: github.event_name == 'push'
        run: fleettree up --yes --stack "$STACK"
      - if: github.event_name == 'schedule' && vars.REPAIR_DRIFT == 'true'
        run: fleettree up --refresh --yes --stack "$STACK"
      - if: github.event_name == 'schedule' && vars.REPAIR_DRIFT != 'true'
        run: fleettree drift --exit-code --stack "$STACK"
      - name: Status page, after a failure too
        id: status
        if: ${{ !cancelled() && steps.credentials.outcome == 'success' }}
        run: fleettree status --stack "$STACK" --format html > "$RUNNER_TEMP/$STACK.html"
      - if: ${{ !cancelled() && steps.status.outcome == 'success' }}
        uses: actions/upload-artifact@v4
        with:
          name: status-${{ matrix.stack }}
          path: ${{ runner.temp }}/${{ matrix.stack }}.html
          overwrite: true

  pages:
    needs: clusters
    if: ${{ !cancelled() && github.event_name != 'pull_request' && vars.STATUS_PAGES == 'true' }}
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment: github-pages
    concurrency: fleet-pages
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: status-*
          merge-multiple: true
          path: public
      - uses: actions/upload-pages-artifact@v3
        with:
          path: public
      - uses: actions/deploy-pages@v4
