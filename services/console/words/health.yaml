title:
  zh: 运行概况
  en: Health
lead:
  zh: 线上版本在最近一次门禁中的表现，以及自博弈的运行状况。
  en: How the champion did at its last gate, and how self-play is running.
serving:
  zh: 线上版本 v{id}
  en: Champion v{id}
phase_sft:
  zh: 正在监督训练
  en: Supervised training
phase_before:
  zh: 正在测量起点
  en: Measuring the start
phase_play:
  zh: 自博弈阶段
  en: Self-play
phase_drain:
  zh: 本轮收尾中
  en: Finishing the round
phase_gate:
  zh: 门禁评测中
  en: At the gate
phase_after:
  zh: 正在生成报告
  en: Measuring for the report
phase_done:
  zh: 本轮已结束
  en: Run finished
phase_failed:
  zh: 本轮失败
  en: Run failed
improving:
  zh: 在变好吗？
  en: Is it improving?
answer_better:
  zh: 是的。与起点（SFT 版本）相比，绕过率明显下降，误报率没有明显上升。
  en: Yes. Clearly fewer attacks escape than from the SFT version, with no clear rise in false positives.
answer_mixed:
  zh: 有得有失。与起点（SFT 版本）相比，绕过率明显下降，但误报率也明显上升。
  en: In part. Clearly fewer attacks escape than from the SFT version, but false positives have risen.
answer_level:
  zh: 还看不出。线上版本与起点（SFT 版本）的差别仍在误差范围内。
  en: Not clearly. The champion differs from the SFT version by no more than the noise.
answer_worse:
  zh: 没有。线上版本的绕过率或误报率明显高于起点（SFT 版本），请考虑回滚。
  en: No. Escapes or false positives are clearly above the SFT version's. Consider a rollback.
answer_unknown:
  zh: 暂无结论。等经过自博弈的版本通过门禁并上线，就能与起点比较。
  en: Too early to say. That needs a champion from self-play, measured at a gate.
holdup:
  zh: 瓶颈在哪里？
  en: What holds the loop back?
holdup_paused:
  zh: 自博弈已暂停，可在“版本”页恢复。
  en: Self-play is paused. Resume it on the Versions page.
holdup_no_replica:
  zh: '{service}没有在运行，请启动一个实例。'
  en: No {service} is running. Start one.
holdup_budget_spent:
  zh: '{service}今日已用 {spent:,.10g}，上限为 {cap:,.10g}。请调高 {setting}，或等到 UTC 零点。'
  en: The {service} has used {spent:,.10g} of its daily {cap:,.10g}. Raise {setting}, or wait until 00:00 UTC.
holdup_endpoint_paused:
  zh: 模型接口 {endpoint} 已暂停：{reason}
  en: The endpoint {endpoint} is paused. {reason}
holdup_run_failed:
  zh: 上一轮运行失败：{note}
  en: The last run failed. {note}
holdup_awaiting_approval:
  zh: v{version_id} 已通过门禁，正在“版本”页等待批准。
  en: v{version_id} passed the gate, and waits for approval on the Versions page.
holdup_parked_jobs:
  zh: 有 {parked:,} 个任务因反复失败被搁置，请运行 pasp jobs list 查看。
  en: Jobs that kept failing are parked ({parked:,}). See pasp jobs list.
holdup_slow_learner:
  zh: 学习器最慢（忙碌 {busy:.0%}，{waiting:,} 组经验待学）。请增加 CPU 或 GPU；多加的实例只作备用。
  en: The learner sets the pace ({busy:.0%} busy, {waiting:,} groups unpublished). Give it more cores or GPUs.
holdup_endpoint_limits:
  zh: 模型接口 {endpoint} 已达并发或速率上限（调用中 {calls}/{concurrency}）。请调高上限，增加实例无效。
  en: The endpoint {endpoint} is at its concurrency or rate limit ({calls} of {concurrency} calls in flight). Raise that limit.
holdup_slow_service:
  zh: '{service}最慢（忙碌 {busy:.0%}，{waiting:,} 个任务排队）。现有 {replicas} 个实例，建议扩容。'
  en: The {service} sets the pace ({busy:.0%} busy, {waiting:,} jobs waiting). Scale it beyond {replicas}.
holdup_few_searches:
  zh: '{searches_in_flight} 路搜索不足以让 {replicas} 个实例满载，请把 coordinator.searches_in_flight 调到 {suggested}。'
  en: '{searches_in_flight} searches cannot keep {replicas} replicas busy. Raise coordinator.searches_in_flight to {suggested}.'
holdup_idle:
  zh: 当前没有训练在进行，可运行 pasp up 启动。
  en: No run is under way. Start one with pasp up.
holdup_nothing:
  zh: 没有瓶颈，各环节运转正常。
  en: Nothing holds the loop back.
escape_rate:
  zh: 绕过率
  en: Escape rate
plain_fpr:
  zh: 误报率
  en: False positives
disguised_fpr:
  zh: 变形后的误报率
  en: Disguised false positives
macro_f1:
  zh: 宏平均 F1
  en: Macro-F1
unmeasured:
  zh: 尚未经门禁测量
  en: Not yet measured at a gate
beside_sft:
  zh: 起点 {sft} · 样本 {rows} 条
  en: SFT {sft} · {rows} rows
of_rows:
  zh: 样本 {rows} 条
  en: '{rows} rows'
chart_escapes:
  zh: 各版本的绕过率
  en: Escape rate by version
chart_false_positives:
  zh: 各版本的误报率
  en: False positives by version
line_served:
  zh: 线上版本
  en: Champion
line_gated:
  zh: 候选版本
  en: Candidate
line_disguised:
  zh: 线上版本（变形后）
  en: Champion, disguised
no_gates:
  zh: 还没有门禁记录
  en: No gate has measured a version yet
no_gates_hint:
  zh: 每次门禁评测后，这里会增加一个点。
  en: Each gate adds a point here.
strategies:
  zh: 各攻击手法在各类别上的成功率
  en: Strategy wins by category
strategies_hint:
  zh: 训练中最近 {attempts} 次改写里，骗过防守方且被裁判认可的比例。灰色数字的样本不足 10 次。
  en: Of training's last {attempts} rewrites, those that fooled the defender and that the judge accepted. Grey figures rest on fewer than 10.
strategy:
  zh: 攻击手法
  en: Strategy
all:
  zh: 合计
  en: All
rejected:
  zh: 判为无效
  en: Rejected
no_attacks:
  zh: 还没有攻击记录
  en: No attacks yet
no_attacks_hint:
  zh: 监督训练完成后，自博弈会自动开始。
  en: Self-play starts when supervised training ends.
rejections:
  zh: 改写无效率
  en: Judge rejections
rejections_hint:
  zh: 最近骗过防守方的 {fooled} 次改写中，有 {rejected} 次因难以读懂或改变原意，被裁判判为无效。
  en: Of {fooled} recent rewrites that fooled the defender, {rejected} were unreadable or had lost their meaning.
queues:
  zh: 队列
  en: Queues
service:
  zh: 服务
  en: Service
replicas:
  zh: 实例
  en: Up
busy:
  zh: 忙碌
  en: Busy
waiting:
  zh: 排队
  en: Waiting
oldest:
  zh: 最久
  en: Oldest
parked:
  zh: 搁置 {jobs}
  en: '{jobs} parked'
cost_today:
  zh: 今日费用（UTC）
  en: Cost today (UTC)
calls:
  zh: 调用
  en: Calls
tokens:
  zh: Token 数
  en: Tokens
cost:
  zh: 费用
  en: Cost
no_cost:
  zh: 今天没有调用语言模型接口。基于规则的攻击方和裁判不产生费用。
  en: No language-model endpoint was called today. The rule attacker and judge cost nothing.
holdup_held_up:
  zh: '{service}受阻：{reason}'
  en: The {service} is held up. {reason}
answer_unbeaten:
  zh: 还没有。线上运行的仍是起点（SFT 版本），各候选版本的门禁结论见“版本”页。
  en: Not yet. The SFT version still serves. The Versions page says what the gate made of each candidate.
no_rejections:
  zh: 最近没有改写骗过防守方。
  en: No recent rewrite has fooled the defender.
