# Table 7: `extra` without initial answers. Give diversity-basic's number of rows as --max-rows.
# Give the teacher of basic.yaml with --teacher.
name: diversity-extra
recipe: extra
keep: 0.1
initial_answers: false
precision: fp32
