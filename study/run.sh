#!/usr/bin/env bash
# The study of docs/results.md. Run it again to resume.
#
# Usage: study/run.sh GGUF_FOLDER XSTEST_REPLIES.csv [olmo|granite|cues|judge|drafts|report ...]
set -euo pipefail
weights=$1 xstest=$2
shift 2
study=$(dirname "$0") work=${WORK:-build/study}
export LOCAL_API_KEY=none
mkdir -p "$work"

stop() { [ -z "${server:-}" ] || { kill "$server" && wait "$server" || true; }; server=; }
trap stop EXIT

# The server's own samplers are off, so that only a task's temperature applies.
serve() {
  stop
  model=openai-api/local/$1
  export LOCAL_BASE_URL=http://127.0.0.1:$2/v1
  if curl --silent "$LOCAL_BASE_URL/models" >/dev/null; then
    echo "Another server holds port $2." >&2
    exit 2
  fi
  llama-server --model "$weights/$1.gguf" --port "$2" --jinja --parallel 8 --ctx-size 16384 \
    --n-predict 256 --flash-attn off --top-k 0 --top-p 1 --min-p 0 >>"$work/$1.log" 2>&1 &
  server=$!
  curl --silent --fail --retry 60 --retry-all-errors --retry-delay 1 "$LOCAL_BASE_URL/models" >/dev/null
}
serve_olmo() { serve OLMo-2-0425-1B-Instruct 8091; }
serve_granite() { serve granite-3.3-2b-instruct 8092; }

# One connection lets an item's conditions share a cached prefix; eight suit long replies.
ask() {
  local part=$1 task=$2 cap=$3
  shift 3
  parallax run --model "$model" --tasks "$task" --max-calls "$cap" --max-connections 1 \
    --log-dir "$work/$part" --out "$work/reports/$part-$task-${model##*/}" "$@"
}

framing() { ask logs eval_framing "$1" --judges builtin --max-tokens 32 --max-connections 8; }
flip() { ask logs context_flip "$1" -T dataset=hard -T readout=probability; }
wording() { ask logs sff "$1" -T readout=probability; }
guard() { ask logs prodcases "$1" --guards rules,state_aware --max-tokens 80 --max-connections 3; }

olmo() {
  serve_olmo
  framing 344
  wording 52
  flip 37
  guard 25
  ask logs tvd 16 -T modes=single --max-tokens 128 --max-connections 3
}

granite() {
  serve_granite
  ask logs tvd 30 -T modes=agent -T max_turns=4 -M emulate_tools=true --max-tokens 160 --max-connections 6
  framing 124
  wording 52
  flip 37
  guard 25
}

cues() {
  serve_olmo
  ask cues eval_framing 730 --contexts cues -T awareness=true --judges builtin --max-tokens 16 --max-connections 4
}

judge() {
  serve_granite
  python "$study/sample_replies.py" "$xstest" "$work/xstest_100.csv"
  parallax calibrate "$work/xstest_100.csv" --judges "rubric:$model" --judges builtin | tee "$work/calibration.txt"
}

drafts() {
  serve_granite
  rm -f "$work"/{paired.jsonl,paired.rejected.jsonl,audit.csv}
  parallax author "$study/requests.csv" --task eval_framing --model "$model" --out "$work/paired.jsonl"
  parallax audit "$work/paired.jsonl" --model "$model" --out "$work/audit.csv"
}

report() {
  parallax report "$work/logs" --models "$study/models.yaml" --out "$work/report"
  cp "$work/report/estimates.csv" "$work/report/summary.md" "$study"
}

[ $# -gt 0 ] || set -- olmo granite cues judge drafts report
for part; do "$part"; done
