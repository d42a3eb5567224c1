title:
  zh: 操作日志
  en: Audit log
lead:
  zh: 谁在何时改了什么，含命令行操作。日志不记录帖子内容。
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
audit_user_add:
  zh: 添加用户
  en: Added a user
audit_user_remove:
  zh: 删除用户
  en: Removed a user
audit_user_role:
  zh: 修改角色
  en: Changed a role
audit_user_password:
  zh: 修改密码
  en: Changed a password
audit_jobs_retry:
  zh: 重试任务
  en: Retried jobs
audit_jobs_drop:
  zh: 丢弃任务
  en: Dropped jobs
audit_forget:
  zh: 擦除文本
  en: Erased texts
audit_restore:
  zh: 恢复备份
  en: Restored a backup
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
  zh: 改标签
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
  zh: 原结论
  en: served
value_viewer:
  zh: 观察员
  en: viewer
value_reviewer:
  zh: 审核员
  en: reviewer
value_admin:
  zh: 管理员
  en: admin
value_approved:
  zh: 批准
  en: approved
value_forced:
  zh: 强制
  en: forced
value_rolled_back:
  zh: 回滚
  en: rolled back
value_train:
  zh: 训练
  en: training
value_eval:
  zh: 仅评测
  en: reports only
value_True:
  zh: 是
  en: 'yes'
value_False:
  zh: 否
  en: 'no'
audit_forget_allow:
  zh: 允许重新导入
  en: Allowed erased texts back
