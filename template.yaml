AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Syncward, a stateless MCP server and sync engine. See docs/deployment.md.

Metadata:
  cfn-lint:
    config:
      ignore_checks: [W2530]  # It asks for AutoPublishAlias beside SnapStart. The versions here are explicit.

Parameters:
  SourceBuckets:
    Type: CommaDelimitedList
    Default: ""
    Description: Names of the S3 buckets that `files` connections read.
  AlarmEmail:
    Type: String
    Default: ""
    Description: An address to subscribe to the alarms' topic.
  SubnetIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Private subnets with a NAT gateway, for the functions that reach a provider.
  SecurityGroupIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Security groups for those functions.
  RequestsPerSecond:
    Type: Number
    Default: 50
    MinValue: 1
    Description: The API's steady rate, for each route.
  RequestBurst:
    Type: Number
    Default: 100
    MinValue: 1
    Description: The API's burst, for each route.
  WorkerConcurrency:
    Type: Number
    Default: 5
    MinValue: 2
    MaxValue: 1000
    Description: How many jobs run at once.
  PermissionsBoundary:
    Type: String
    Default: ""
    Description: The ARN of a policy that bounds every role.
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 3653]
    Description: How long logs are kept.
  SnapStart:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Start the functions that a caller waits for from snapshots. AWS charges for each snapshot.
  EnableCodeRunner:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: The first of two flags for admin_runCode.
  AcceptCodeRunnerRisk:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: The second. The code runner is a correctness boundary, not a security boundary.

Conditions:
  HasBoundary: !Not [!Equals [!Ref PermissionsBoundary, ""]]
  HasSourceBuckets: !Not [!Equals [!Join ["", !Ref SourceBuckets], ""]]
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]
  InVpc: !Not [!Equals [!Join ["", !Ref SubnetIds], ""]]
  UsesSnapStart: !Equals [!Ref SnapStart, "true"]
  RunsCode: !And [!Equals [!Ref EnableCodeRunner, "true"], !Equals [!Ref AcceptCodeRunnerRisk, "true"]]

Globals:
  Function:
    Runtime: python3.13
    Architectures: [x86_64]
    Handler: app.handler
    MemorySize: 1024
    Timeout: 28
    Layers: [!Ref Layer]
    LoggingConfig:
      LogGroup: !Ref FunctionLog
      LogFormat: JSON
      ApplicationLogLevel: INFO
      SystemLogLevel: INFO
    Environment:
      Variables:
        SYNCWARD_STACK: !Ref AWS::StackName
        SYNCWARD_TABLE: !Ref Table
        SYNCWARD_BUCKET: !Ref Bucket
        SYNCWARD_WORK_QUEUE: !Ref WorkQueue
        SYNCWARD_MAIL_QUEUE: !Ref MailQueue
        SYNCWARD_DIGEST_SECRET: !Ref DigestSecret
        SYNCWARD_URL: !GetAtt Api.ApiEndpoint
        SYNCWARD_ALIAS: !If [UsesSnapStart, live, ""]

Resources:
  # ---- State. The table, the bucket and the digest secret are no use without each other, and outlive the stack.

  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      TimeToLiveSpecification: {AttributeName: discard_after, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}

  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      OwnershipControls:
        Rules: [{ObjectOwnership: BucketOwnerEnforced}]
      VersioningConfiguration: {Status: Enabled}
      LifecycleConfiguration:
        Rules:
          - Id: KeepAsLongAsTheTableCanBeRestored
            Status: Enabled
            NoncurrentVersionExpiration: {NoncurrentDays: 35}
            ExpiredObjectDeleteMarker: true
          - Id: UndoValuesThatTheWorkerMissed  # The longest `undo_days`, and a day.
            Status: Enabled
            Prefix: undo/
            ExpirationInDays: 31
            NoncurrentVersionExpiration: {NoncurrentDays: 1}

  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
            Condition: {Bool: {aws:SecureTransport: "false"}}

  DigestSecret:
    Type: AWS::SecretsManager::Secret
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      # With the stack's id, so that a secret kept from a deleted stack of the same name is not in the way.
      Name: !Sub ["${AWS::StackName}/digest/${Id}", {Id: !Select [2, !Split ["/", !Ref AWS::StackId]]}]
      Description: Keys every digest that Syncward stores. Never rotate it.
      GenerateSecretString: {PasswordLength: 64, ExcludePunctuation: true}

  # ---- Jobs. Each queue hides a message for six of its function's time-outs.

  WorkQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      VisibilityTimeout: 5400
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn, maxReceiveCount: 3}

  MailQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      VisibilityTimeout: 720
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn, maxReceiveCount: 3}

  DeadLetterQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  # ---- The API. The functions authenticate every request themselves.

  Api:
    Type: AWS::ApiGatewayV2::Api
    Properties:
      Name: !Ref AWS::StackName
      ProtocolType: HTTP

  Stage:
    Type: AWS::ApiGatewayV2::Stage
    Properties:
      ApiId: !Ref Api
      StageName: $default  # A named stage would move the well-known paths away from the root.
      AutoDeploy: true
      DefaultRouteSettings:
        ThrottlingRateLimit: !Ref RequestsPerSecond
        ThrottlingBurstLimit: !Ref RequestBurst
      AccessLogSettings:
        DestinationArn: !GetAtt AccessLog.Arn
        # The route, not the address: an approval link's query string is the authority to approve.
        Format: >-
          {"request_id":"$context.requestId","at":"$context.requestTimeEpoch","ip":"$context.identity.sourceIp",
          "method":"$context.httpMethod","route":"$context.routeKey","status":"$context.status",
          "latency_ms":"$context.responseLatency","error":"$context.error.responseType"}

  McpIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref Api
      IntegrationType: AWS_PROXY
      IntegrationUri: !If [UsesSnapStart, !Ref McpAlias, !GetAtt Mcp.Arn]
      PayloadFormatVersion: "2.0"

  McpPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !If [UsesSnapStart, !Ref McpAlias, !GetAtt Mcp.Arn]
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*

  McpRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: ANY /mcp
      Target: !Sub integrations/${McpIntegration}

  MetadataRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: GET /.well-known/oauth-protected-resource
      Target: !Sub integrations/${McpIntegration}

  McpMetadataRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: GET /.well-known/oauth-protected-resource/mcp
      Target: !Sub integrations/${McpIntegration}

  ApprovalsIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref Api
      IntegrationType: AWS_PROXY
      IntegrationUri: !If [UsesSnapStart, !Ref ApprovalsAlias, !GetAtt Approvals.Arn]
      PayloadFormatVersion: "2.0"

  ApprovalsPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !If [UsesSnapStart, !Ref ApprovalsAlias, !GetAtt Approvals.Arn]
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*

  InboxRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: ANY /approvals
      Target: !Sub integrations/${ApprovalsIntegration}

  ProposalRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: ANY /approvals/{proposal_id}
      Target: !Sub integrations/${ApprovalsIntegration}

  ActivityRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: ANY /activity
      Target: !Sub integrations/${ApprovalsIntegration}

  SyncsRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: ANY /syncs
      Target: !Sub integrations/${ApprovalsIntegration}

  PasskeysRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: ANY /passkeys
      Target: !Sub integrations/${ApprovalsIntegration}

  HealthRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: ANY /health
      Target: !Sub integrations/${ApprovalsIntegration}

  HooksIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref Api
      IntegrationType: AWS_PROXY
      IntegrationUri: !If [UsesSnapStart, !Ref HooksAlias, !GetAtt Hooks.Arn]
      PayloadFormatVersion: "2.0"

  HooksPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !If [UsesSnapStart, !Ref HooksAlias, !GetAtt Hooks.Arn]
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*

  HooksRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: POST /hooks/{connection}
      Target: !Sub integrations/${HooksIntegration}

  OauthIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref Api
      IntegrationType: AWS_PROXY
      IntegrationUri: !If [UsesSnapStart, !Ref OauthAlias, !GetAtt Oauth.Arn]
      PayloadFormatVersion: "2.0"

  OauthPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !If [UsesSnapStart, !Ref OauthAlias, !GetAtt Oauth.Arn]
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*

  IssuerMetadataRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: ANY /.well-known/oauth-authorization-server
      Target: !Sub integrations/${OauthIntegration}

  RegisterRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: ANY /register
      Target: !Sub integrations/${OauthIntegration}

  AuthorizeRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: GET /authorize
      Target: !Sub integrations/${OauthIntegration}

  ConsentRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: ANY /consent
      Target: !Sub integrations/${OauthIntegration}

  TokenRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: ANY /token
      Target: !Sub integrations/${OauthIntegration}

  RevokeRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: ANY /revoke
      Target: !Sub integrations/${OauthIntegration}

  # ---- Rights that several roles share.

  WritesLog:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Write to the functions' log.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [logs:CreateLogStream, logs:PutLogEvents]
            Resource: !GetAtt FunctionLog.Arn

  ReadsRecords:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Read the records, the configuration and the digest secret.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:Query]
            Resource: !GetAtt Table.Arn
          - Effect: Allow
            Action: s3:GetObject
            Resource: !Sub ${Bucket.Arn}/config/*
          - Effect: Allow  # Without it, S3 answers AccessDenied for a key that does not exist.
            Action: s3:ListBucket
            Resource: !GetAtt Bucket.Arn
          - Effect: Allow
            Action: secretsmanager:GetSecretValue
            Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${AWS::StackName}/digest/*

  ErasesInputs:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Delete what ending a proposal may delete, which is its input and an emptied page of its queue.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: dynamodb:DeleteItem
            Resource: !GetAtt Table.Arn
            Condition:
              ForAllValues:StringEquals:
                dynamodb:LeadingKeys: [input, queue]
          # Ending a proposal is one transaction of puts and deletes. IAM may judge each by its own key, or by the keys
          # of the whole transaction. In the first case these two statements add nothing; in the second they allow it.
          - Effect: Allow
            Action: dynamodb:DeleteItem
            Resource: !GetAtt Table.Arn
            Condition:
              ForAllValues:StringEquals:
                dynamodb:LeadingKeys: [proposal, input, queue, expiry, activity, failures]
              ForAnyValue:StringEquals:
                dynamodb:LeadingKeys: [input, queue]
          - Effect: Allow
            Action: dynamodb:PutItem
            Resource: !GetAtt Table.Arn
            Condition:
              ForAllValues:StringEquals:
                dynamodb:LeadingKeys: [proposal, input, queue, expiry, activity, failures]
              ForAnyValue:StringEquals:
                dynamodb:LeadingKeys: [proposal]

  ReadsLedgers:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Read the syncs' ledgers.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: s3:GetObject
            Resource: !Sub ${Bucket.Arn}/ledger/*

  KeepsUndoValues:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Store, read and purge the values that writes to contacts replaced.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [s3:GetObject, s3:PutObject, s3:DeleteObjectVersion]
            Resource: !Sub ${Bucket.Arn}/undo/*
          - Effect: Allow
            Action: s3:ListBucketVersions
            Resource: !GetAtt Bucket.Arn

  ReadsProviderKeys:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Read the providers' keys.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: secretsmanager:GetSecretValue
            Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${AWS::StackName}/providers/*

  ReadsSources:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasSourceBuckets
    Properties:
      Description: Read the buckets of `files` connections.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: s3:ListBucket
            Resource: !Split [",", !Sub ["arn:*:s3:::${Names}", {Names: !Join [",arn:*:s3:::", !Ref SourceBuckets]}]]
          - Effect: Allow
            Action: s3:GetObject
            Resource: !Split [",", !Sub ["arn:*:s3:::${Names}/*", {Names: !Join ["/*,arn:*:s3:::", !Ref SourceBuckets]}]]

  JoinsVpc:
    Type: AWS::IAM::ManagedPolicy
    Condition: InVpc
    Properties:
      Description: Let Lambda attach a function to the VPC.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - ec2:CreateNetworkInterface
              - ec2:DeleteNetworkInterface
              - ec2:DescribeNetworkInterfaces
              - ec2:DescribeSubnets
              - ec2:AssignPrivateIpAddresses
              - ec2:UnassignPrivateIpAddresses
            Resource: "*"
          - Effect: Deny  # Those rights are for the Lambda service, not for the function's code.
            Action: ec2:*
            Resource: "*"
            Condition: {"Null": {lambda:SourceFunctionArn: "false"}}

  # ---- Code. A function is a few lines with nothing to build; the package and its dependencies are the layer.

  # The two lists as text, for the layer's description. SAM puts parameters' values into that property, and a join
  # there would be invalid if SAM were handed a list as text. It leaves this resource to CloudFormation.
  Network:
    Type: AWS::SSM::Parameter
    Condition: InVpc
    Properties:
      Type: String
      Value: !Join [" ", [!Join [",", !Ref SubnetIds], !Join [",", !Ref SecurityGroupIds]]]

  Layer:
    Type: AWS::Serverless::LayerVersion
    Metadata: {BuildMethod: makefile, BuildArchitecture: x86_64}
    Properties:
      LayerName: !Ref AWS::StackName
      # Every parameter that changes a function must make a new layer version: see the snapshots below.
      Description: !Sub
        - ${SnapStart} ${EnableCodeRunner} ${AcceptCodeRunnerRisk} ${Vpc}
        - {Vpc: !If [InVpc, !GetAtt Network.Value, none]}
      ContentUri: layers/core
      CompatibleRuntimes: [python3.13]
      CompatibleArchitectures: [x86_64]
      RetentionPolicy: Delete

  Mcp:
    Type: AWS::Serverless::Function
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-mcp
      CodeUri: functions/mcp
      Role: !GetAtt McpRole.Arn
      SnapStart: {ApplyOn: !If [UsesSnapStart, PublishedVersions, None]}
      Timeout: 30
      Environment:
        Variables:
          SYNCWARD_ENABLE_CODE_RUNNER: !If [RunsCode, "1", "0"]
          SYNCWARD_ACCEPT_CODE_RUNNER_RISK: !If [RunsCode, "1", "0"]

  McpRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref WritesLog]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: s3:GetObject
                Resource:
                  - !Sub ${Bucket.Arn}/keys/*
                  - !Sub ${Bucket.Arn}/config/*
              - Effect: Allow
                Action: s3:ListBucket
                Resource: !GetAtt Bucket.Arn
              - Effect: Allow  # To check a token of the built-in OAuth server.
                Action: dynamodb:GetItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [grant]
              - Effect: Allow  # A stack's name has no underscore, so these match no other stack's functions.
                Action: lambda:InvokeFunction
                Resource:
                  # BEGIN make generate: every tool
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-activity_*
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-admin_*
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-brevo_*
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-connections_*
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-plans_*
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-proposals_*
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-syncs_*
                  # END make generate

  Approvals:
    Type: AWS::Serverless::Function
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-approvals
      CodeUri: functions/approvals
      Role: !GetAtt ApprovalsRole.Arn
      SnapStart: {ApplyOn: !If [UsesSnapStart, PublishedVersions, None]}
      VpcConfig: !If [InVpc, {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}, !Ref AWS::NoValue]

  ApprovalsRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref WritesLog
        - !Ref ReadsRecords
        - !Ref ErasesInputs
        - !Ref ReadsLedgers
        - !Ref ReadsProviderKeys
        - !If [HasSourceBuckets, !Ref ReadsSources, !Ref AWS::NoValue]
        - !If [InVpc, !Ref JoinsVpc, !Ref AWS::NoValue]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys:
                      [proposal, input, queue, expiry, activity, link_request, pace, control, changed, passkey,
                       passkey_use, passkey_notice, challenge, enrolment]
              - Effect: Allow  # To show what an undo would put back.
                Action: s3:GetObject
                Resource: !Sub ${Bucket.Arn}/undo/*
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: [!GetAtt WorkQueue.Arn, !GetAtt MailQueue.Arn]

  Hooks:
    Type: AWS::Serverless::Function
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-hooks
      CodeUri: functions/hooks
      Role: !GetAtt HooksRole.Arn
      SnapStart: {ApplyOn: !If [UsesSnapStart, PublishedVersions, None]}
      Timeout: 10

  HooksRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref WritesLog]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow  # It reads one back only to recognise its own write.
                Action: [dynamodb:PutItem, dynamodb:GetItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [hint]
              - Effect: Allow
                Action: s3:GetObject
                Resource: !Sub ${Bucket.Arn}/config/*
              - Effect: Allow
                Action: s3:ListBucket
                Resource: !GetAtt Bucket.Arn
              - Effect: Allow  # The digest secret seals addresses.
                Action: secretsmanager:GetSecretValue
                Resource:
                  - !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${AWS::StackName}/hooks/*
                  - !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${AWS::StackName}/digest/*
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt WorkQueue.Arn

  Oauth:
    Type: AWS::Serverless::Function
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-oauth
      CodeUri: functions/oauth
      Role: !GetAtt OauthRole.Arn
      SnapStart: {ApplyOn: !If [UsesSnapStart, PublishedVersions, None]}

  OauthRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref WritesLog]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow  # Grants, the steps that lead to one, and their entries in the log.
                Action: [dynamodb:PutItem, dynamodb:GetItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys:
                      [grant, oauth_code, oauth_client, oauth_tally, sign_in, challenge, passkey_use, activity]
              - Effect: Allow  # What proves an approver, and the names of the syncs.
                Action: [dynamodb:GetItem, dynamodb:Query]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [passkey, sign_in_link, control]
              - Effect: Allow
                Action: s3:GetObject
                Resource: !Sub ${Bucket.Arn}/config/*
              - Effect: Allow
                Action: s3:ListBucket
                Resource: !GetAtt Bucket.Arn
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${AWS::StackName}/digest/*
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt MailQueue.Arn

  Scheduler:
    Type: AWS::Serverless::Function
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-scheduler
      CodeUri: functions/scheduler
      Role: !GetAtt SchedulerRole.Arn
      Timeout: 55
      # The next tick makes up for this one, so none is retried or kept waiting.
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}
      Events:
        Tick:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-tick
            PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
            ScheduleExpression: rate(1 minute)
            RetryPolicy: {MaximumRetryAttempts: 2, MaximumEventAgeInSeconds: 60}

  SchedulerRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref WritesLog, !Ref ReadsRecords, !Ref ErasesInputs]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [control, changed, agenda, proposal, queue, expiry, activity, failures, heartbeat]
              - Effect: Allow
                Action: dynamodb:DeleteItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [input, queue, expiry, changed]
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: [!GetAtt WorkQueue.Arn, !GetAtt MailQueue.Arn]

  Worker:
    Type: AWS::Serverless::Function
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-worker
      CodeUri: functions/worker
      Role: !GetAtt WorkerRole.Arn
      VpcConfig: !If [InVpc, {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}, !Ref AWS::NoValue]
      Timeout: 900
      MemorySize: 2048
      EphemeralStorage: {Size: 4096}
      Events:
        Jobs:
          Type: SQS
          Properties:
            Queue: !GetAtt WorkQueue.Arn
            BatchSize: 1
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: !Ref WorkerConcurrency}

  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref WritesLog
        - !Ref ReadsRecords
        - !Ref ErasesInputs
        - !Ref ReadsLedgers
        - !Ref KeepsUndoValues
        - !Ref ReadsProviderKeys
        - !If [HasSourceBuckets, !Ref ReadsSources, !Ref AWS::NoValue]
        - !If [InVpc, !Ref JoinsVpc, !Ref AWS::NoValue]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys:
                      [lease, cursor, control, plan, pace, proposal, input, queue, idempotency, expiry, erasure, people,
                       changed, edited, activity, failures, hinted, webhooks, undoable, undo_part, undo_expiry]
              - Effect: Allow  # To finish deleting a sync, and to drop hints and undo values that it is done with.
                Action: dynamodb:DeleteItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [cursor, hint, undo_part, undo_expiry]
              - Effect: Allow
                Action: [s3:PutObject, s3:DeleteObject]
                Resource: !Sub ${Bucket.Arn}/ledger/*
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: [!GetAtt WorkQueue.Arn, !GetAtt MailQueue.Arn]
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt WorkQueue.Arn

  Notifier:
    Type: AWS::Serverless::Function
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-notifier
      CodeUri: functions/notifier
      Role: !GetAtt NotifierRole.Arn
      Timeout: 120
      Events:
        Jobs:
          Type: SQS
          Properties:
            Queue: !GetAtt MailQueue.Arn
            BatchSize: 1
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: 2}

  NotifierRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref WritesLog, !Ref ReadsRecords]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys:
                      [link, link_request, queue, lease, control, changed, alert, failures, sign_in_link, passkey_notice]
              - Effect: Allow
                Action: dynamodb:DeleteItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [passkey_notice]
              - Effect: Allow
                Action: ses:SendRawEmail
                Resource: "*"  # The sender is in the configuration, and the SES sandbox checks each recipient too.
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${AWS::StackName}/mail/*
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt MailQueue.Arn

  # ---- One function for each tool. The table's partition key is the kind of record.
  # To change one, edit `needs` in the tool's module.

  # BEGIN make generate: each tool's resources

  BrevoActions:
    Type: AWS::Serverless::Function
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-brevo_actions
      CodeUri: functions/brevo_actions
      Role: !GetAtt BrevoActionsRole.Arn
      SnapStart: {ApplyOn: !If [UsesSnapStart, PublishedVersions, None]}

  BrevoActionsRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref WritesLog
        - !Ref ReadsRecords

  BrevoActionsVersion:
    Type: AWS::Lambda::Version
    Condition: UsesSnapStart
    Properties: {FunctionName: !Ref BrevoActions, Description: !Ref Layer}
  BrevoActionsAlias:
    Type: AWS::Lambda::Alias
    Condition: UsesSnapStart
    Properties: {Name: live, FunctionName: !Ref BrevoActions, FunctionVersion: !GetAtt BrevoActionsVersion.Version}

  BrevoRead:
    Type: AWS::Serverless::Function
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-brevo_read
      CodeUri: functions/brevo_read
      Role: !GetAtt BrevoReadRole.Arn
      SnapStart: {ApplyOn: !If [UsesSnapStart, PublishedVersions, None]}
      VpcConfig: !If [InVpc, {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}, !Ref AWS::NoValue]

  BrevoReadRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref WritesLog
        - !Ref ReadsRecords
        - !Ref ReadsLedgers
        - !Ref ReadsProviderKeys
        - !If [InVpc, !Ref JoinsVpc, !Ref AWS::NoValue]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [pace]

  BrevoReadVersion:
    Type: AWS::Lambda::Version
    Condition: UsesSnapStart
    Properties: {FunctionName: !Ref BrevoRead, Description: !Ref Layer}
  BrevoReadAlias:
    Type: AWS::Lambda::Alias
    Condition: UsesSnapStart
    Properties: {Name: live, FunctionName: !Ref BrevoRead, FunctionVersion: !GetAtt BrevoReadVersion.Version}
  BrevoReadKeepAwake:
    Type: AWS::Scheduler::Schedule
    Condition: InVpc
    Properties:
      ScheduleExpression: rate(6 hours)
      FlexibleTimeWindow: {Mode: "OFF"}
      Target:
        Arn: !If [UsesSnapStart, !Ref BrevoReadAlias, !GetAtt BrevoRead.Arn]
        RoleArn: !GetAtt KeepAwakeRole.Arn
        Input: '{"keep_awake": true}'

  BrevoQuery:
    Type: AWS::Serverless::Function
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-brevo_query
      CodeUri: functions/brevo_query
      Role: !GetAtt BrevoQueryRole.Arn
      SnapStart: {ApplyOn: !If [UsesSnapStart, PublishedVersions, None]}
      VpcConfig: !If [InVpc, {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}, !Ref AWS::NoValue]

  BrevoQueryRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref WritesLog
        - !Ref ReadsRecords
        - !Ref ReadsProviderKeys
        - !If [InVpc, !Ref JoinsVpc, !Ref AWS::NoValue]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [pace, selection, selected, parked]

  BrevoQueryVersion:
    Type: AWS::Lambda::Version
    Condition: UsesSnapStart
    Properties: {FunctionName: !Ref BrevoQuery, Description: !Ref Layer}
  BrevoQueryAlias:
    Type: AWS::Lambda::Alias
    Condition: UsesSnapStart
    Properties: {Name: live, FunctionName: !Ref BrevoQuery, FunctionVersion: !GetAtt BrevoQueryVersion.Version}
  BrevoQueryKeepAwake:
    Type: AWS::Scheduler::Schedule
    Condition: InVpc
    Properties:
      ScheduleExpression: rate(6 hours)
      FlexibleTimeWindow: {Mode: "OFF"}
      Target:
        Arn: !If [UsesSnapStart, !Ref BrevoQueryAlias, !GetAtt BrevoQuery.Arn]
        RoleArn: !GetAtt KeepAwakeRole.Arn
        Input: '{"keep_awake": true}'

  BrevoPropose:
    Type: AWS::Serverless::Function
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-brevo_propose
      CodeUri: functions/brevo_propose
      Role: !GetAtt BrevoProposeRole.Arn
      SnapStart: {ApplyOn: !If [UsesSnapStart, PublishedVersions, None]}

  BrevoProposeRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref WritesLog
        - !Ref ReadsRecords
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [proposal, input, queue, idempotency, activity]
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt MailQueue.Arn

  BrevoProposeVersion:
    Type: AWS::Lambda::Version
    Condition: UsesSnapStart
    Properties: {FunctionName: !Ref BrevoPropose, Description: !Ref Layer}
  BrevoProposeAlias:
    Type: AWS::Lambda::Alias
    Condition: UsesSnapStart
    Properties: {Name: live, FunctionName: !Ref BrevoPropose, FunctionVersion: !GetAtt BrevoProposeVersion.Version}

  BrevoApply:
    Type: AWS::Serverless::Function
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-brevo_apply
      CodeUri: functions/brevo_apply
      Role: !GetAtt BrevoApplyRole.Arn
      SnapStart: {ApplyOn: !If [UsesSnapStart, PublishedVersions, None]}
      VpcConfig: !If [InVpc, {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}, !Ref AWS::NoValue]
      MemorySize: 2048

  BrevoApplyRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref WritesLog
        - !Ref ReadsRecords
        - !Ref ErasesInputs
        - !Ref ReadsLedgers
        - !Ref KeepsUndoValues
        - !Ref ReadsProviderKeys
        - !If [InVpc, !Ref JoinsVpc, !Ref AWS::NoValue]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [proposal, input, queue, expiry, erasure, pace, lease, cursor, edited, activity, changed, undoable, undo_part, undo_expiry, failures]
              - Effect: Allow
                Action: [s3:PutObject, s3:DeleteObject]
                Resource: !Sub ${Bucket.Arn}/ledger/*
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt MailQueue.Arn

  BrevoApplyVersion:
    Type: AWS::Lambda::Version
    Condition: UsesSnapStart
    Properties: {FunctionName: !Ref BrevoApply, Description: !Ref Layer}
  BrevoApplyAlias:
    Type: AWS::Lambda::Alias
    Condition: UsesSnapStart
    Properties: {Name: live, FunctionName: !Ref BrevoApply, FunctionVersion: !GetAtt BrevoApplyVersion.Version}
  BrevoApplyKeepAwake:
    Type: AWS::Scheduler::Schedule
    Condition: InVpc
    Properties:
      ScheduleExpression: rate(6 hours)
      FlexibleTimeWindow: {Mode: "OFF"}
      Target:
        Arn: !If [UsesSnapStart, !Ref BrevoApplyAlias, !GetAtt BrevoApply.Arn]
        RoleArn: !GetAtt KeepAwakeRole.Arn
        Input: '{"keep_awake": true}'

  ProposalsList:
    Type: AWS::Serverless::Function
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-proposals_list
      CodeUri: functions/proposals_list
      Role: !GetAtt ProposalsListRole.Arn
      SnapStart: {ApplyOn: !If [UsesSnapStart, PublishedVersions, None]}

  ProposalsListRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref WritesLog
        - !Ref ReadsRecords

  ProposalsListVersion:
    Type: AWS::Lambda::Version
    Condition: UsesSnapStart
    Properties: {FunctionName: !Ref ProposalsList, Description: !Ref Layer}
  ProposalsListAlias:
    Type: AWS::Lambda::Alias
    Condition: UsesSnapStart
    Properties: {Name: live, FunctionName: !Ref ProposalsList, FunctionVersion: !GetAtt ProposalsListVersion.Version}

  ProposalsGet:
    Type: AWS::Serverless::Function
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-proposals_get
      CodeUri: functions/proposals_get
      Role: !GetAtt ProposalsGetRole.Arn
      SnapStart: {ApplyOn: !If [UsesSnapStart, PublishedVersions, None]}

  ProposalsGetRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref WritesLog
        - !Ref ReadsRecords

  ProposalsGetVersion:
    Type: AWS::Lambda::Version
    Condition: UsesSnapStart
    Properties: {FunctionName: !Ref ProposalsGet, Description: !Ref Layer}
  ProposalsGetAlias:
    Type: AWS::Lambda::Alias
    Condition: UsesSnapStart
    Properties: {Name: live, FunctionName: !Ref ProposalsGet, FunctionVersion: !GetAtt ProposalsGetVersion.Version}

  ProposalsCancel:
    Type: AWS::Serverless::Function
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-proposals_cancel
      CodeUri: functions/proposals_cancel
      Role: !GetAtt ProposalsCancelRole.Arn
      SnapStart: {ApplyOn: !If [UsesSnapStart, PublishedVersions, None]}

  ProposalsCancelRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref WritesLog
        - !Ref ReadsRecords
        - !Ref ErasesInputs
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [proposal, queue, expiry, activity, failures]

  ProposalsCancelVersion:
    Type: AWS::Lambda::Version
    Condition: UsesSnapStart
    Properties: {FunctionName: !Ref ProposalsCancel, Description: !Ref Layer}
  ProposalsCancelAlias:
    Type: AWS::Lambda::Alias
    Condition: UsesSnapStart
    Properties: {Name: live, FunctionName: !Ref ProposalsCancel, FunctionVersion: !GetAtt ProposalsCancelVersion.Version}

  ConnectionsDescribe:
    Type: AWS::Serverless::Function
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-connections_describe
      CodeUri: functions/connections_describe
      Role: !GetAtt ConnectionsDescribeRole.Arn
      SnapStart: {ApplyOn: !If [UsesSnapStart, PublishedVersions, None]}
      VpcConfig: !If [InVpc, {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}, !Ref AWS::NoValue]

  ConnectionsDescribeRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref WritesLog
        - !Ref ReadsRecords
        - !Ref ReadsProviderKeys
        - !If [HasSourceBuckets, !Ref ReadsSources, !Ref AWS::NoValue]
        - !If [InVpc, !Ref JoinsVpc, !Ref AWS::NoValue]

  ConnectionsDescribeVersion:
    Type: AWS::Lambda::Version
    Condition: UsesSnapStart
    Properties: {FunctionName: !Ref ConnectionsDescribe, Description: !Ref Layer}
  ConnectionsDescribeAlias:
    Type: AWS::Lambda::Alias
    Condition: UsesSnapStart
    Properties: {Name: live, FunctionName: !Ref ConnectionsDescribe, FunctionVersion: !GetAtt ConnectionsDescribeVersion.Version}
  ConnectionsDescribeKeepAwake:
    Type: AWS::Scheduler::Schedule
    Condition: InVpc
    Properties:
      ScheduleExpression: rate(6 hours)
      FlexibleTimeWindow: {Mode: "OFF"}
      Target:
        Arn: !If [UsesSnapStart, !Ref ConnectionsDescribeAlias, !GetAtt ConnectionsDescribe.Arn]
        RoleArn: !GetAtt KeepAwakeRole.Arn
        Input: '{"keep_awake": true}'

  SyncsList:
    Type: AWS::Serverless::Function
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-syncs_list
      CodeUri: functions/syncs_list
      Role: !GetAtt SyncsListRole.Arn
      SnapStart: {ApplyOn: !If [UsesSnapStart, PublishedVersions, None]}

  SyncsListRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref WritesLog
        - !Ref ReadsRecords

  SyncsListVersion:
    Type: AWS::Lambda::Version
    Condition: UsesSnapStart
    Properties: {FunctionName: !Ref SyncsList, Description: !Ref Layer}
  SyncsListAlias:
    Type: AWS::Lambda::Alias
    Condition: UsesSnapStart
    Properties: {Name: live, FunctionName: !Ref SyncsList, FunctionVersion: !GetAtt SyncsListVersion.Version}

  SyncsStatus:
    Type: AWS::Serverless::Function
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-syncs_status
      CodeUri: functions/syncs_status
      Role: !GetAtt SyncsStatusRole.Arn
      SnapStart: {ApplyOn: !If [UsesSnapStart, PublishedVersions, None]}

  SyncsStatusRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref WritesLog
        - !Ref ReadsRecords
        - !Ref ReadsLedgers

  SyncsStatusVersion:
    Type: AWS::Lambda::Version
    Condition: UsesSnapStart
    Properties: {FunctionName: !Ref SyncsStatus, Description: !Ref Layer}
  SyncsStatusAlias:
    Type: AWS::Lambda::Alias
    Condition: UsesSnapStart
    Properties: {Name: live, FunctionName: !Ref SyncsStatus, FunctionVersion: !GetAtt SyncsStatusVersion.Version}

  SyncsExplain:
    Type: AWS::Serverless::Function
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-syncs_explain
      CodeUri: functions/syncs_explain
      Role: !GetAtt SyncsExplainRole.Arn
      SnapStart: {ApplyOn: !If [UsesSnapStart, PublishedVersions, None]}
      VpcConfig: !If [InVpc, {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}, !Ref AWS::NoValue]

  SyncsExplainRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref WritesLog
        - !Ref ReadsRecords
        - !Ref ReadsLedgers
        - !Ref ReadsProviderKeys
        - !If [HasSourceBuckets, !Ref ReadsSources, !Ref AWS::NoValue]
        - !If [InVpc, !Ref JoinsVpc, !Ref AWS::NoValue]

  SyncsExplainVersion:
    Type: AWS::Lambda::Version
    Condition: UsesSnapStart
    Properties: {FunctionName: !Ref SyncsExplain, Description: !Ref Layer}
  SyncsExplainAlias:
    Type: AWS::Lambda::Alias
    Condition: UsesSnapStart
    Properties: {Name: live, FunctionName: !Ref SyncsExplain, FunctionVersion: !GetAtt SyncsExplainVersion.Version}
  SyncsExplainKeepAwake:
    Type: AWS::Scheduler::Schedule
    Condition: InVpc
    Properties:
      ScheduleExpression: rate(6 hours)
      FlexibleTimeWindow: {Mode: "OFF"}
      Target:
        Arn: !If [UsesSnapStart, !Ref SyncsExplainAlias, !GetAtt SyncsExplain.Arn]
        RoleArn: !GetAtt KeepAwakeRole.Arn
        Input: '{"keep_awake": true}'

  SyncsDryRun:
    Type: AWS::Serverless::Function
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-syncs_dryRun
      CodeUri: functions/syncs_dryRun
      Role: !GetAtt SyncsDryRunRole.Arn
      SnapStart: {ApplyOn: !If [UsesSnapStart, PublishedVersions, None]}
      VpcConfig: !If [InVpc, {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}, !Ref AWS::NoValue]
      MemorySize: 2048

  SyncsDryRunRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref WritesLog
        - !Ref ReadsRecords
        - !Ref ReadsLedgers
        - !Ref ReadsProviderKeys
        - !If [HasSourceBuckets, !Ref ReadsSources, !Ref AWS::NoValue]
        - !If [InVpc, !Ref JoinsVpc, !Ref AWS::NoValue]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [plan]

  SyncsDryRunVersion:
    Type: AWS::Lambda::Version
    Condition: UsesSnapStart
    Properties: {FunctionName: !Ref SyncsDryRun, Description: !Ref Layer}
  SyncsDryRunAlias:
    Type: AWS::Lambda::Alias
    Condition: UsesSnapStart
    Properties: {Name: live, FunctionName: !Ref SyncsDryRun, FunctionVersion: !GetAtt SyncsDryRunVersion.Version}
  SyncsDryRunKeepAwake:
    Type: AWS::Scheduler::Schedule
    Condition: InVpc
    Properties:
      ScheduleExpression: rate(6 hours)
      FlexibleTimeWindow: {Mode: "OFF"}
      Target:
        Arn: !If [UsesSnapStart, !Ref SyncsDryRunAlias, !GetAtt SyncsDryRun.Arn]
        RoleArn: !GetAtt KeepAwakeRole.Arn
        Input: '{"keep_awake": true}'

  SyncsApply:
    Type: AWS::Serverless::Function
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-syncs_apply
      CodeUri: functions/syncs_apply
      Role: !GetAtt SyncsApplyRole.Arn
      SnapStart: {ApplyOn: !If [UsesSnapStart, PublishedVersions, None]}
      VpcConfig: !If [InVpc, {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}, !Ref AWS::NoValue]
      MemorySize: 2048

  SyncsApplyRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref WritesLog
        - !Ref ReadsRecords
        - !Ref ErasesInputs
        - !Ref ReadsLedgers
        - !Ref KeepsUndoValues
        - !Ref ReadsProviderKeys
        - !If [HasSourceBuckets, !Ref ReadsSources, !Ref AWS::NoValue]
        - !If [InVpc, !Ref JoinsVpc, !Ref AWS::NoValue]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [lease, cursor, people, control, plan, pace, proposal, input, queue, idempotency, expiry, edited, activity, changed, undoable, undo_part, undo_expiry, failures]
              - Effect: Allow  # To delete a sync.
                Action: dynamodb:DeleteItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [cursor]
              - Effect: Allow
                Action: [s3:PutObject, s3:DeleteObject]
                Resource: !Sub ${Bucket.Arn}/ledger/*
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: [!GetAtt WorkQueue.Arn, !GetAtt MailQueue.Arn]

  SyncsApplyVersion:
    Type: AWS::Lambda::Version
    Condition: UsesSnapStart
    Properties: {FunctionName: !Ref SyncsApply, Description: !Ref Layer}
  SyncsApplyAlias:
    Type: AWS::Lambda::Alias
    Condition: UsesSnapStart
    Properties: {Name: live, FunctionName: !Ref SyncsApply, FunctionVersion: !GetAtt SyncsApplyVersion.Version}
  SyncsApplyKeepAwake:
    Type: AWS::Scheduler::Schedule
    Condition: InVpc
    Properties:
      ScheduleExpression: rate(6 hours)
      FlexibleTimeWindow: {Mode: "OFF"}
      Target:
        Arn: !If [UsesSnapStart, !Ref SyncsApplyAlias, !GetAtt SyncsApply.Arn]
        RoleArn: !GetAtt KeepAwakeRole.Arn
        Input: '{"keep_awake": true}'

  SyncsRun:
    Type: AWS::Serverless::Function
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-syncs_run
      CodeUri: functions/syncs_run
      Role: !GetAtt SyncsRunRole.Arn
      SnapStart: {ApplyOn: !If [UsesSnapStart, PublishedVersions, None]}

  SyncsRunRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref WritesLog
        - !Ref ReadsRecords
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [control, changed]
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt WorkQueue.Arn

  SyncsRunVersion:
    Type: AWS::Lambda::Version
    Condition: UsesSnapStart
    Properties: {FunctionName: !Ref SyncsRun, Description: !Ref Layer}
  SyncsRunAlias:
    Type: AWS::Lambda::Alias
    Condition: UsesSnapStart
    Properties: {Name: live, FunctionName: !Ref SyncsRun, FunctionVersion: !GetAtt SyncsRunVersion.Version}

  SyncsPropose:
    Type: AWS::Serverless::Function
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-syncs_propose
      CodeUri: functions/syncs_propose
      Role: !GetAtt SyncsProposeRole.Arn
      SnapStart: {ApplyOn: !If [UsesSnapStart, PublishedVersions, None]}

  SyncsProposeRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref WritesLog
        - !Ref ReadsRecords
        - !Ref ReadsLedgers
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [proposal, input, queue, activity]
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt MailQueue.Arn

  SyncsProposeVersion:
    Type: AWS::Lambda::Version
    Condition: UsesSnapStart
    Properties: {FunctionName: !Ref SyncsPropose, Description: !Ref Layer}
  SyncsProposeAlias:
    Type: AWS::Lambda::Alias
    Condition: UsesSnapStart
    Properties: {Name: live, FunctionName: !Ref SyncsPropose, FunctionVersion: !GetAtt SyncsProposeVersion.Version}

  PlansGet:
    Type: AWS::Serverless::Function
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-plans_get
      CodeUri: functions/plans_get
      Role: !GetAtt PlansGetRole.Arn
      SnapStart: {ApplyOn: !If [UsesSnapStart, PublishedVersions, None]}

  PlansGetRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref WritesLog
        - !Ref ReadsRecords

  PlansGetVersion:
    Type: AWS::Lambda::Version
    Condition: UsesSnapStart
    Properties: {FunctionName: !Ref PlansGet, Description: !Ref Layer}
  PlansGetAlias:
    Type: AWS::Lambda::Alias
    Condition: UsesSnapStart
    Properties: {Name: live, FunctionName: !Ref PlansGet, FunctionVersion: !GetAtt PlansGetVersion.Version}

  ActivityList:
    Type: AWS::Serverless::Function
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-activity_list
      CodeUri: functions/activity_list
      Role: !GetAtt ActivityListRole.Arn
      SnapStart: {ApplyOn: !If [UsesSnapStart, PublishedVersions, None]}

  ActivityListRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref WritesLog
        - !Ref ReadsRecords

  ActivityListVersion:
    Type: AWS::Lambda::Version
    Condition: UsesSnapStart
    Properties: {FunctionName: !Ref ActivityList, Description: !Ref Layer}
  ActivityListAlias:
    Type: AWS::Lambda::Alias
    Condition: UsesSnapStart
    Properties: {Name: live, FunctionName: !Ref ActivityList, FunctionVersion: !GetAtt ActivityListVersion.Version}

  # END make generate

  AdminRunCode:
    Type: AWS::Serverless::Function
    Condition: RunsCode
    Metadata: {SkipBuild: true}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-admin_runCode
      CodeUri: functions/admin_runCode
      Role: !GetAtt AdminRunCodeRole.Arn
      Environment:
        Variables:
          SYNCWARD_ENABLE_CODE_RUNNER: "1"
          SYNCWARD_ACCEPT_CODE_RUNNER_RISK: "1"
          SYNCWARD_ALIAS: ""

  AdminRunCodeRole:
    Type: AWS::IAM::Role
    Condition: RunsCode
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref WritesLog]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource:
                  # BEGIN make generate: the read-only tools
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-brevo_actions
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-brevo_read
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-brevo_query
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-proposals_list
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-proposals_get
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-connections_describe
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-syncs_list
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-syncs_status
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-syncs_explain
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-plans_get
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-activity_list
                  # END make generate

  # ---- Snapshots. A new description makes a new version, so each follows the layer, which follows everything else.
  # AutoPublishAlias would miss a changed parameter, and leave callers on the old version.

  McpVersion:
    Type: AWS::Lambda::Version
    Condition: UsesSnapStart
    Properties: {FunctionName: !Ref Mcp, Description: !Ref Layer}
  McpAlias:
    Type: AWS::Lambda::Alias
    Condition: UsesSnapStart
    Properties: {Name: live, FunctionName: !Ref Mcp, FunctionVersion: !GetAtt McpVersion.Version}

  ApprovalsVersion:
    Type: AWS::Lambda::Version
    Condition: UsesSnapStart
    Properties: {FunctionName: !Ref Approvals, Description: !Ref Layer}
  ApprovalsAlias:
    Type: AWS::Lambda::Alias
    Condition: UsesSnapStart
    Properties: {Name: live, FunctionName: !Ref Approvals, FunctionVersion: !GetAtt ApprovalsVersion.Version}

  HooksVersion:
    Type: AWS::Lambda::Version
    Condition: UsesSnapStart
    Properties: {FunctionName: !Ref Hooks, Description: !Ref Layer}
  HooksAlias:
    Type: AWS::Lambda::Alias
    Condition: UsesSnapStart
    Properties: {Name: live, FunctionName: !Ref Hooks, FunctionVersion: !GetAtt HooksVersion.Version}

  OauthVersion:
    Type: AWS::Lambda::Version
    Condition: UsesSnapStart
    Properties: {FunctionName: !Ref Oauth, Description: !Ref Layer}
  OauthAlias:
    Type: AWS::Lambda::Alias
    Condition: UsesSnapStart
    Properties: {Name: live, FunctionName: !Ref Oauth, FunctionVersion: !GetAtt OauthVersion.Version}

  # ---- Keeping awake. Lambda takes the network away from a function in a VPC that has been idle for weeks, and the
  # next call fails. So each is called a few times a day, with an event that it answers at once.

  KeepAwakeRole:
    Type: AWS::IAM::Role
    Condition: InVpc
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal: {Service: scheduler.amazonaws.com}
            Condition: {StringEquals: {aws:SourceAccount: !Ref AWS::AccountId}}
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource:
                  # BEGIN make generate: the functions in the VPC
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-approvals
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-approvals:live
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-worker
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-worker:live
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-brevo_read
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-brevo_read:live
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-brevo_query
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-brevo_query:live
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-brevo_apply
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-brevo_apply:live
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-connections_describe
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-connections_describe:live
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-syncs_explain
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-syncs_explain:live
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-syncs_dryRun
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-syncs_dryRun:live
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-syncs_apply
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-syncs_apply:live
                  # END make generate

  ApprovalsKeepAwake:
    Type: AWS::Scheduler::Schedule
    Condition: InVpc
    Properties:
      ScheduleExpression: rate(6 hours)
      FlexibleTimeWindow: {Mode: "OFF"}
      Target:
        Arn: !If [UsesSnapStart, !Ref ApprovalsAlias, !GetAtt Approvals.Arn]
        RoleArn: !GetAtt KeepAwakeRole.Arn
        Input: '{"keep_awake": true}'

  WorkerKeepAwake:
    Type: AWS::Scheduler::Schedule
    Condition: InVpc
    Properties:
      ScheduleExpression: rate(6 hours)
      FlexibleTimeWindow: {Mode: "OFF"}
      Target:
        Arn: !GetAtt Worker.Arn
        RoleArn: !GetAtt KeepAwakeRole.Arn
        Input: '{"keep_awake": true}'

  # ---- Logs and alarms.

  FunctionLog:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /syncward/${AWS::StackName}/functions
      RetentionInDays: !Ref LogRetentionDays

  AccessLog:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/vendedlogs/syncward/${AWS::StackName}/api
      RetentionInDays: !Ref LogRetentionDays

  FunctionErrorsFilter:  # Lambda's own Errors metric would need an alarm for each function.
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref FunctionLog
      FilterPattern: >-
        { $.level = "ERROR" || $.log_level = "ERROR" || $.record.status = "timeout" ||
        $.record.status = "error" || $.record.status = "failure" }
      MetricTransformations:
        - MetricNamespace: !Sub Syncward/${AWS::StackName}
          MetricName: FunctionErrors
          MetricValue: "1"

  MailFailuresFilter:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref FunctionLog
      FilterPattern: '{ $.message = "mail_failed" }'
      MetricTransformations:
        - MetricNamespace: !Sub Syncward/${AWS::StackName}
          MetricName: MailFailures
          MetricValue: "1"

  AlarmTopic:
    Type: AWS::SNS::Topic

  AlarmSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties: {TopicArn: !Ref AlarmTopic, Protocol: email, Endpoint: !Ref AlarmEmail}

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A job failed three times. The functions' log says why.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt DeadLetterQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  FunctionErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A function crashed, timed out or ran out of memory.
      Namespace: !Sub Syncward/${AWS::StackName}
      MetricName: FunctionErrors
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  ToolFailuresAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A tool failed for a reason that is not its caller's.
      Namespace: Syncward
      MetricName: ToolFailures
      Dimensions: [{Name: service, Value: syncward}, {Name: stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  MailFailuresAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Mail is not going out, so approvers are not being asked.
      Namespace: !Sub Syncward/${AWS::StackName}
      MetricName: MailFailures
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  ApiErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The API answered with a server error.
      Namespace: AWS/ApiGateway
      MetricName: 5xx
      Dimensions: [{Name: ApiId, Value: !Ref Api}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  SchedulerStoppedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The scheduler has not finished a tick for ten minutes.
      Namespace: Syncward
      MetricName: Ticks
      Dimensions: [{Name: service, Value: syncward}, {Name: stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  UnhealthySyncsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A sync is failed, held or stale. `syncward status` says which, and why.
      Namespace: Syncward
      MetricName: UnhealthySyncs
      Dimensions: [{Name: service, Value: syncward}, {Name: stack, Value: !Ref AWS::StackName}]
      Statistic: Minimum  # Of a period's ticks, so that a failure which the next try mends wakes nobody.
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: ignore  # A scheduler that has stopped has its own alarm, and has mended nothing.
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

Outputs:
  McpUrl:
    Description: The address to give an MCP client.
    Value: !Sub ${Api.ApiEndpoint}/mcp
  BaseUrl:
    Value: !GetAtt Api.ApiEndpoint
  TableName:
    Value: !Ref Table
  BucketName:
    Value: !Ref Bucket
  WorkQueueUrl:
    Value: !Ref WorkQueue
  MailQueueUrl:
    Value: !Ref MailQueue
  DeadLetterQueueUrl:
    Value: !Ref DeadLetterQueue
  DigestSecretArn:
    Value: !Ref DigestSecret
  AlarmTopicArn:
    Value: !Ref AlarmTopic
  CodeRunner:
    Value: !If [RunsCode, "1", "0"]
