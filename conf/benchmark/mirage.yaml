# @package _global_
# MIRAGE: 7,663 medical multiple-choice questions in five tasks, over MedRAG's textbooks.
defaults:
  - override /suite: medical
  - override /scenario: single
  - override /ingest: text

benchmark:
  _target_: evalkit.benchmarks.Mirage
  name: mirage
  url: https://raw.githubusercontent.com/Teddy-XiongGZ/MIRAGE/392943af99cd94cafd50a0de2e7fca24bbf65494
  checksums:
    benchmark.json: sha256:6f7f08c64cd2efe02a5d0c247229813c90db345d9dd6e3a451b5d24146d0f8fa
  corpus_url: https://huggingface.co/datasets/MedRAG/textbooks/resolve/9c72838920a1323ffa867467d3f7aa7b36b0f994/chunk
  corpus_files:
    - Anatomy_Gray.jsonl
    - Biochemistry_Lippincott.jsonl
    - Cell_Biology_Alberts.jsonl
    - First_Aid_Step1.jsonl
    - First_Aid_Step2.jsonl
    - Gynecology_Novak.jsonl
    - Histology_Ross.jsonl
    - Immunology_Janeway.jsonl
    - InternalMed_Harrison.jsonl
    - Neurology_Adams.jsonl
    - Obstentrics_Williams.jsonl
    - Pathology_Robbins.jsonl
    - Pathoma_Husain.jsonl
    - Pediatrics_Nelson.jsonl
    - Pharmacology_Katzung.jsonl
    - Physiology_Levy.jsonl
    - Psichiatry_DSM-5.jsonl
    - Surgery_Schwartz.jsonl
  top_k: 32
  prompt: |
    {{ question }}

    {% for letter, option in options.items() %}
    {{ letter }}. {{ option }}
    {% endfor %}

    Choose one option. Reply in JSON: {"step_by_step_thinking": "your reasoning", "answer_choice": "its letter"}
  scorers:
    choice: {_target_: evalkit.scoring.MultipleChoice, groups: task}
    official: {_target_: evalkit.scoring.MirageOfficial}
