# When the tests fail, have omnius repair the code, and keep the repair as a patch.
# It needs the variable OMNIUS_GIT, the URL of omnius's repository, and a provider's key.
name: repair

on:
  workflow_dispatch:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  repair:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install omnius
        env:
          OMNIUS_GIT: ${{ vars.OMNIUS_GIT }}
        run: cargo install --locked --no-default-features --git "$OMNIUS_GIT" omnius
      - id: omnius
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          result=$(omnius "Make the failing tests pass. Fix the code, not the tests." \
              --until ./test.sh --protect 'tests/**' --max-time 20m --no-stdin --json)
          omnius runs "$(jq -r .run_id <<<"$result")" --diff >repair.patch
      - uses: actions/upload-artifact@v4
        with:
          name: repair
          path: repair.patch
