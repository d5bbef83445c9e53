# One keyed run for each job of a matrix, on runners that have omnius and can reach a shared vLLM.
# "Re-run failed jobs" resumes their runs. docs/RECIPES.md has shard.sh.
name: shards

on: workflow_dispatch

permissions:
  contents: read

jobs:
  shard:
    runs-on: self-hosted
    strategy:
      fail-fast: false
      max-parallel: 8
      matrix:
        index: [0, 1, 2, 3]
    env:
      BATCH: ${{ github.run_id }}
      INDEX: ${{ matrix.index }}
      OMNIUS_MODEL: ${{ vars.OMNIUS_MODEL }}
      OMNIUS_BASE_URL: ${{ vars.OMNIUS_BASE_URL }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/cache/restore@v4
        with:
          path: ${{ runner.temp }}/omnius
          key: omnius-${{ github.run_id }}-${{ matrix.index }}-${{ github.run_attempt }}
          restore-keys: omnius-${{ github.run_id }}-${{ matrix.index }}-
      - id: omnius
        env:
          OMNIUS_STATE_DIR: ${{ runner.temp }}/omnius
        run: ./shard.sh "$INDEX" >triaged.json
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: ${{ runner.temp }}/omnius
          key: omnius-${{ github.run_id }}-${{ matrix.index }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        with:
          name: triaged-${{ matrix.index }}
          path: triaged.json
