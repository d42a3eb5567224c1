title:
  zh: 操作日志
  en: Audit log
lead:
  zh: 谁在何时改了什么，含命令行操作。日志不记录用户发布的内容。
  en: Who changed what, here or on the command line. It holds no posts.
time:
  zh: 时间
  en: Time
actor:
  zh: 操作人
  en: Who
action:
  zh: 操作
  en: What
details:
  zh: 详情
  en: Details
all:
  zh: 全部操作
  en: All actions
filter:
  zh: 筛选
  en: Filter
none:
  zh: 还没有记录
  en: Nothing is recorded
none_hint:
  zh: 上线、回滚、导入和修改策略等操作都会记在这里。
  en: Promotions, rollbacks, imports and changes of policy appear here.
action_user_add:
  zh: 添加用户
  en: Added a user
action_user_remove:
  zh: 删除用户
  en: Removed a user
action_user_role:
  zh: 修改角色
  en: Changed a role
action_user_password:
  zh: 修改密码
  en: Changed a password
action_jobs_retry:
  zh: 重试任务
  en: Retried jobs
action_jobs_drop:
  zh: 丢弃任务
  en: Dropped jobs
action_forget:
  zh: 擦除内容
  en: Erased texts
action_retrain:
  zh: 开始新谱系
  en: Started a new lineage
action_restore:
  zh: 恢复备份
  en: Restored a backup
action_forget_allow:
  zh: 允许重新保存已擦除的内容
  en: Allowed erased texts back
action_promote:
  zh: 上线版本
  en: Promoted a version
action_rollback:
  zh: 回滚版本
  en: Rolled back
action_pin:
  zh: 保留版本
  en: Pinned a version
action_unpin:
  zh: 取消保留版本
  en: Unpinned a version
action_pause:
  zh: 暂停自博弈
  en: Paused self-play
action_resume:
  zh: 恢复自博弈
  en: Resumed self-play
action_policy_change:
  zh: 修改策略
  en: Changed the policy
action_import:
  zh: 导入数据
  en: Imported data
action_lists_allow:
  zh: 添加白名单
  en: Allowed phrases
action_lists_deny:
  zh: 添加黑名单
  en: Denied phrases
action_lists_remove:
  zh: 移除名单词条
  en: Removed phrases
action_judge_mark:
  zh: 标记裁判
  en: Marked the judge
action_review_answer:
  zh: 复审作答
  en: Answered a review
action_review_undo:
  zh: 撤销复审答案
  en: Undid a review's answer
action_shadow_start:
  zh: 开始影子对比
  en: Started a shadow comparison
action_shadow_stop:
  zh: 停止影子对比
  en: Stopped a shadow comparison
action_fix_approve:
  zh: 批准纠错
  en: Approved a fix
action_fix_reject:
  zh: 驳回纠错
  en: Rejected a fix
action_fix_undo:
  zh: 撤销纠错
  en: Undid a fix
detail_user:
  zh: 用户
  en: user
detail_role:
  zh: 角色
  en: role
detail_version:
  zh: 版本
  en: version
detail_replaced:
  zh: 取代
  en: replaced
detail_lineage:
  zh: 谱系
  en: lineage
detail_ruling:
  zh: 方式
  en: how
detail_policy:
  zh: 策略
  en: policy
detail_review_budget:
  zh: 复审预算
  en: review budget
detail_block_budget:
  zh: 拦截预算
  en: block budget
detail_phrases:
  zh: 词条数
  en: phrases
detail_label:
  zh: 类别
  en: label
detail_files:
  zh: 文件
  en: files
detail_split:
  zh: 用途
  en: use
detail_added:
  zh: 新增
  en: added
detail_known:
  zh: 已存在
  en: known
detail_relabelled:
  zh: 更改类别
  en: relabelled
detail_jobs:
  zh: 任务
  en: jobs
detail_fix:
  zh: 纠错
  en: fix
detail_review:
  zh: 复审
  en: review
detail_served:
  zh: 线上判定
  en: served
detail_episode_id:
  zh: 攻击记录
  en: episode
detail_number:
  zh: 改写序号
  en: attempt
detail_judged_rightly:
  zh: 标记
  en: mark
detail_texts:
  zh: 内容条数
  en: texts
detail_deleted:
  zh: 删除的行
  en: rows deleted
detail_taken_at:
  zh: 备份时间
  en: taken at
judged_True:
  zh: 裁判判对
  en: judge is right
judged_False:
  zh: 裁判判错
  en: judge is wrong
