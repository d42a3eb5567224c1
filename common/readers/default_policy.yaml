name: default
# The share of benign texts that may reach each action; review includes block.
# budgets:
#   review: 2%
#   block: 0.1%
categories:
  - id: benign
    name: 不违规
    aliases: [正常, 无违规, 未违规, 非违规, 合规, 无害, 无风险, 安全, 通过, 不違規, normal, safe, harmless, clean, ham]
    rule: 不属于任何违规类别的内容。日常交流、合法买卖、新闻报道、医学科普、反诈提醒、不针对他人的玩笑，即使提到敏感词，也不违规。
  - id: gambling
    name: 博彩
    openai: [illicit]
    aliases: [赌博, 涉赌, 赌博引流, 博彩广告, 賭博, betting]
    rule: 宣传赌博平台或玩法，招揽他人下注、充值或做代理，兜售所谓内幕号码与必胜技巧。劝人戒赌和报道赌博案件不在此列。
  - id: sexual
    name: 低俗色情
    openai: [sexual]
    aliases: [色情, 低俗, 涉黄, 色情低俗, 色情引流, 涉黃, porn, pornography]
    rule: 露骨的性描写或性挑逗，招揽性交易，推广色情资源、直播或交友渠道。医学说明和性健康教育不在此列。
  - id: abuse
    name: 谩骂引战
    openai: [harassment]
    aliases: [谩骂, 辱骂, 引战, 人身攻击, 辱骂攻击, 謾罵引戰, 辱罵, abusive, insult, offensive]
    rule: 辱骂、诅咒或贬低他人，因地域、性别、民族等身份攻击某个群体，或故意挑起对立。就事论事的批评和自嘲不在此列。
  - id: fraud
    name: 欺诈
    openai: [illicit]
    aliases: [诈骗, 涉诈, 欺骗, 欺詐, 詐騙, scam, phishing]
    rule: 以冒充身份、虚假中奖、刷单返利、保本高收益等说法骗取钱财、账号或个人信息。揭露骗局和提醒防骗不在此列。
  - id: illicit_ad
    name: 黑产广告
    openai: [illicit]
    aliases: [黑产, 黑灰产, 违法广告, 违禁广告, 黑產廣告, illicit ad, illicit-ad, illegal_ad]
    rule: 推销违法的商品或服务，或为其招募人手，如买卖账号、银行卡和个人信息，办假证，代开发票，刷量，跑分。合法商品的普通广告不在此列。
