# The first layer of every policy. docs/rules.md explains each setting.
repos: []
tools: ["*"]

branches:
  allow: ["**"]
  deny: [main, master, "release/**"]
  hold: []
  deploying: ["{gh-,gl-,}pages", "{prod,production,staging,deploy}{,/**}", "production-??", "releases/**"]
  deny_default: true
  deny_protected: true
  hold_others: true
  hold_auto_merge: true
  delete_others: false
  rewrite_own: true
  issue_prefix: ""
  issue_digits: 3

commits:
  hold: false
  require_ref: false
  append_ref: false
  deny_trailers: ["{reviewed,approved,acked,tested}{,-and-*}-by"]

files:
  allow: ["**"]
  allow_new: ["**"]
  deny: []
  keys:
    - "**/.env"
    - "**/.env{.,-,_}*"
    - "**/*.{env,pem,key,p8,p12,pfx,ppk,jks,keystore}"
    - "**/id_{rsa,dsa,ecdsa,ed25519}{,[-_]*,.bak,.old}"
    - "**/{.,_}netrc"
    - "**/.{git-credentials,pgpass,pypirc,s3cfg,vault-token,dockercfg,my.cnf,mylogin.cnf,dev.vars,boto,terraformrc}"
    - "**/{pgpass.conf,kubeconfig,credentials.tfrc.json}"
    - "**/.{aws,gem,cargo}/credentials{,.toml}"
    - "**/.{kube/config,docker/config.json}"
    - "**/*.tfstate{,.backup,.*.backup}"
    - "!**/id_*.{pub,c,go,java,js,md,py,rb,rs,sh,ts}"
    - "!**/.env*{example,sample,template}{,.local,.md}"
    - "!**/.env*.{dist,defaults,schema,tmpl,tpl,d.ts}"
    - "!**/*{example,sample,template}.env"
  hold:
    # What runs with the repository's secrets.
    - &actions ".{github,gitea,forgejo}/{workflows,actions}/**"
    - &action "**/action.{yml,yaml}"
    - &gitlab "{**/*.gitlab-ci.yml,.gitlab/ci/**}"
    - &folders ".{circleci,buildkite,woodpecker,tekton,semaphore,teamcity,harness,builds,azure-pipelines,azuredevops,ado,pipelines,zuul.d}/**"
    - &more "{zuul.d,bamboo-specs}/**"
    - &named "{,.}{woodpecker,drone,travis,cirrus,appveyor,codemagic,bitrise,bitbucket-pipelines,buildkite,codefresh,taskcluster,zuul,prow,vsts-ci,readthedocs,amplify}.{yml,yaml,star,jsonnet}"
    - &clouds "**/{,.}{azure-pipelines,cloudbuild,buildspec}*.{yml,yaml,json}"
    - &jenkins "**/{Jenkinsfile,Jenkinsfile[-_.]*,*.jenkinsfile}"
    - ".build.yml"
    # Who reviews, what bots do, and what else is checked out.
    - "**/{CODEOWNERS,OWNERS,OWNERS_ALIASES}"
    - "{,.github/}{,.}{mergify,kodiak,bulldozer,pullapprove,coderabbit,asf,pr_agent,triagebot}.{yml,yaml,toml}"
    - "{.{mergify,aviator,cm}/**,.policy.yml,bors.toml,atlantis.yaml}"
    - ".github/{settings,dependabot,labeler,auto-approve,auto-merge}.{yml,yaml}"
    - "{,.github/,.gitlab/,.gitea/,.forgejo/}{renovate.json,.renovaterc}*"
    - ".gitmodules"
    # What instructs agents and gives them tools.
    - &agents "**/AGENT{,S,S.override}.md"
    - &claude "**/CLAUDE{,.local}.md"
    - &gemini "{**/GEMINI,QWEN,WARP,CRUSH}.md"
    - "**/.{cursorrules,windsurfrules,clinerules,roorules,roorules-*,roomodes,goosehints,augment-guidelines}"
    - ".rules"
    - "**/.{agents,amazonq,augment,claude,clinerules,codex,continue,cursor,devin,factory,gemini,junie,kilocode,kiro,opencode,openhands,qwen,trae,windsurf}/**"
    - "**/.{roo,goose,agent,aiassistant,amp,claude-plugin}/**"
    - "**/{,.}{opencode,crush}.{json,jsonc}"
    - "**/.aider.conf.{yml,yaml}"
    - &copilot ".github/copilot-instructions.md"
    - ".github/{agents,chatmodes,copilot,hooks,instructions,prompts,skills}/**"
    - "**/{,.}mcp.json"
    - "**/forgegate.{yaml,yml}"
    - "**/.forgegate/**"
    # What runs unasked on a colleague's machine.
    - "**/.{vscode,zed}/tasks.json"
    - "**/.devcontainer{.json,/**}"
    - "**/.{husky,githooks,lefthook}/**"
    - "**/.pre-commit-config.{yml,yaml}"
    - "{,.,.config/}lefthook{,-local}.{yml,yaml,toml,json}"
    - ".{lfsconfig,gitpod.yml,gitpod.yaml,overcommit.yml,huskyrc,huskyrc.*}"
  ci: [*actions, *action, *gitlab, *folders, *more, *named, *clouds, *jenkins]
  instructions: [*agents, *claude, *gemini, "**/.claude/**/*.md", "**/.cursor/**/*.mdc", *copilot]
  certificates: ["**/*.{pem,key}"]
  warn_imports:
    - "**/README{,.*}"
    - "**/{package.json,pyproject.toml,Cargo.toml,go.mod,composer.json,pom.xml,Gemfile,deno.json}"
  # The version after an action, image or orb, and the value of a key such as "go-version".
  version_pins: '(?m)((?:uses|image|container)["'']?: *["'']?[\w./-]+(?:://[\w./-]+)?|[\w-]+/[\w-]+)(?:@[\w.:/+-]+|:v?\d[\w.@:+-]*)["'']?(?: +#.*)?|([\w-]*(?i:version)["'']? *[:=]) *[\d"''\[v][\w.,"''\[\] +^~*-]*(?:#.*)?'
  hold_kinds: [symlink, submodule]
  cut_off:
    min_lines: 50
    keep_percent: 33
  patterns:
    # A line such as "// ... existing code ...", "// rest of methods ..." or "# rest of the file unchanged". Its parts, in order:
    # a comment's start or dots; then dots and a subject, a subject and what becomes of it, or a set phrase; then the comment's end.
    rest_unchanged: "(?im)^[ \t]*\
      (?://+|#+|--|;+|%+|[{]?/[*]+|<!--|<%[#-]*|[{]#|[{][{][!/*-]*|@[*]|[(][*]|[{]-|'|!|::|@?rem |[(\\[]? *(?:[.]{3,}|…+)) *[(\\[（]? *(?:\
      (?:[.]{3,}|…+) *[(\\[（]?(?:snip|unchanged|omitted|truncated|same as before|\
      (?:(?:keep|the|your|all) )*(?:rest of|remainder of|existing|remaining|previous|original|other|more)(?: \\w+){1,6})|\
      (?:(?:[.]{3,}|…+) *[(\\[（]?)?(?:\
      (?:(?:keep|the|your|all) )*(?:rest|everything else|\\d+ \\w+|(?:rest of|remainder of|existing|remaining|previous|other)(?: the| your)?(?: \\w+){1,2})\
      (?:(?: is| are| stays?| remains?)? [(]?(?:unchanged|omitted|truncated|(?:the )?same(?: as before)?|as before|as they are|as it is)(?: for brevity)?)|\
      (?:the )?(?:rest of|existing|remaining|other)(?: the| your)?(?: \\w+){1,2}(?: go(?:es)? here)? *(?:[.]{3,}|…+)|\
      (?:the )?rest of (?:the |your )?(?:file|code|methods|functions)(?: (?:goes )?here)?|existing code (?:goes )?here|\
      (?:resto? de[ls] c[oó]digo|resto do código|reste du code|restlicher code|остальной код|(?:其余|其他|原有|现有)的?代码|(?:残り|既存)の(?:コード|メソッド)|(?:나머지|기존) 코드)\
      (?: ?(?:sin cambios|inchangé|(?:bleibt )?unverändert|без изменений|(?:保持)?不变|は?(?:省略|変更なし|同じ|そのまま)|는? ?(?:동일|생략|유지)))?|\
      以下省略|以下略|中略))\
      [ .…。)）\\]*/}>#%@-]*\r?$"

labels:
  allow: ["**"]
  deny:
    # Those that approve or merge, alone or after a scope such as "status/".
    - "{,**/,*:,*: }{lgtm,auto{-, ,_,}{merge,approve}{,[-_:]*},merge,merge{-, ,_,}{queue,me,it,ready},merge{-, ,_}when{-, ,_}*,ship{-, ,_,}it}"
    - "{,**/,*:,*: }{skip,no}{-, ,_}review"
    - "{,**/}{,*[-_: ]}approved{,[-_ ]by[-_ ]*}"
    - "{,**/,*:,*: }{ready,ok,safe}{ to ,-to-,_to_, for ,-for-}{test,merge,deploy,ship,land}"
    - "!{,**/}{,*[-_: ]}not{-, ,_}approved"
    # Those that deploy, or start an agent outside the gate.
    - "{,**/,*:,*: }{,auto-,auto}deploy{,[-_:]*, to *}"
    - "deploy/**"
    - "{jules,fix-me,openhands}"
    # These only say what something is about.
    - "!{area,component,kind,type,topic,scope,module}{/,:,: }{merge,deploy}"
    - "!deploy[-_]{fail,error,bug,issue}*"
  keep:
    - "**/*{do-not-,do not ,do_not_,dont-,don't }merge*"
    - "do-not-merge/**"
    - "{,**/}{dnm,{no,hold}{-, ,_}merge,do{-, ,_}not{-, ,_}deploy,changes{-, ,_}requested}"
    - "{,**/}*review{-, ,_}{required,needed}"
    - "{,**/}{,*[-_: ]}{hold,blocked,wip,work{-, ,_}in{-, ,_}progress}"
    - "{,**/,*:,*: }blocked[-_: ]*"
    - "{,**/,*:,*: }{needs,requires,awaiting,pending}[-_: ]*{review,approval,signoff,sign-off,qa}"
  agent_prefix: ""
  agents: {}
  project_prefix: ""
  projects: {}

sprints:
  prefix: sprint-v
  start: ""
  days: 14
  zone: UTC
  last: 0

identity:
  edit_others: false
  approve: false
  post_status: false
  hold_others_pulls: true
  hold_assignees: [copilot, "*-swe-agent*", "*\\[bot\\]"]

text:
  max_title: 255
  max_body: 65000
  title_types: {}
  blank_line: false
  close_outside: false
  max_mentions: 10
  hold_commands:
    # What approves, merges, deploys, or changes what the gate guards.
    - "/{lgtm,approve,merge,automerge,land,ship,ok-to-test,unhold,remove-hold,override,deploy,fast-forward,label,remove-label,close,reopen}"
    - "/{hold cancel,trunk merge,aviator merge,terraform apply,q dev}"
    - ".deploy"
    - "@dependabot {merge,squash,close,reopen}"
    - "@{coderabbitai approve,pytorchbot merge,pytorchmergebot merge}"
    - "@{mergify,mergifyio} {queue,requeue}"
    - "{,@}bors {r,r+,r=*,merge,d+,d=*,delegate*}"
    - "{,@}{atlantis,digger,terrateam} {apply,unlock,import,state}"
    # What starts an agent outside the gate.
    - "@{codex,claude,copilot,cursor,cursoragent,devin-ai-integration,google-labs-jules,gemini-cli,openhands,openhands-agent}{, *}"
    - "/{oc,opencode}"
    - "!@{codex,cursor} review"

secrets:
  allow: []

flow:
  hours: 8
  image_hosts: []

merges:
  approvals: 1
  checks: []
  methods: [merge, squash, rebase]

budgets:
  writes_per_hour: 300
  close_others_per_hour: 10
  per_operation: {}
  audit_reads_kb_per_minute: 512
  audit_refusals_kb_per_minute: 128

approvals:
  people: []
  teams: []
  expire_hours: 72
  askable: [key_files, own_text, branch_deletion, guarded_labels, stale_start]

retention:
  audit_days: 0
  approvals_days: 0
  handoffs_days: 0

custom: {}
