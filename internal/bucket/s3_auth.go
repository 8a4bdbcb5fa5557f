package bucket

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// awsConfig leaves to the SDK's chain (profiles, SSO, web identity, container and instance roles) what no option gives.
func awsConfig(ctx context.Context, s *settings, anonymous bool) (aws.Config, error) {
	region := s.text(awsRegion)
	keys := s
	if s.givenAny(awsAccessKey) {
		// A key given as an option does not go with the session token of some other key in the environment.
		keys = &settings{given: s.given, getenv: func(string) string { return "" }}
	}
	id, secret := s.text(awsAccessKey), s.text(awsSecretKey)
	scheme := strings.ToLower(s.text(awsProviderScheme))
	var provider aws.CredentialsProvider
	switch {
	case anonymous:
		provider = aws.AnonymousCredentials{}
	case scheme == "ecs" || scheme == "irsa":
		return awsConfigOfScheme(ctx, scheme, region, s.getenv)
	case scheme != "" && scheme != "token":
		return aws.Config{}, invalid("the storage option aws_provider_scheme must be token, ecs or irsa")
	case scheme == "token" && id == "":
		return aws.Config{}, invalid("aws_provider_scheme=token needs aws_access_key_id and aws_secret_access_key")
	case id != "" && secret != "":
		provider = credentials.NewStaticCredentialsProvider(id, secret, keys.text(awsSessionToken))
	case id != "" || secret != "":
		return aws.Config{}, invalid("aws_access_key_id and aws_secret_access_key must be set together")
	}
	if provider != nil && region != "" {
		return aws.Config{Region: region, Credentials: provider}, nil
	}
	cfg, err := config.LoadDefaultConfig(ctx, config.WithCredentialsProvider(provider), config.WithLogger(logging.Nop{}))
	cfg.Region = cmp.Or(region, cfg.Region, "us-east-1")
	return cfg, err
}

// awsConfigOfScheme takes credentials from a container's endpoint (ecs) or for a web identity (irsa), and never from
// whatever comes before those in the SDK's chain.
func awsConfigOfScheme(ctx context.Context, scheme, region string, getenv func(string) string) (aws.Config, error) {
	cfg, err := config.LoadDefaultConfig(ctx, config.WithCredentialsProvider(aws.AnonymousCredentials{}), config.WithLogger(logging.Nop{}))
	if err != nil {
		return cfg, err
	}
	cfg.Region = cmp.Or(region, cfg.Region, "us-east-1")
	var provider aws.CredentialsProvider
	if scheme == "irsa" {
		role, file := getenv("AWS_ROLE_ARN"), getenv("AWS_WEB_IDENTITY_TOKEN_FILE")
		if role == "" || file == "" {
			return cfg, invalid("aws_provider_scheme=irsa needs AWS_ROLE_ARN and AWS_WEB_IDENTITY_TOKEN_FILE")
		}
		provider = stscreds.NewWebIdentityRoleProvider(sts.NewFromConfig(cfg), role, stscreds.IdentityTokenFile(file),
			func(o *stscreds.WebIdentityRoleOptions) { o.RoleSessionName = getenv("AWS_ROLE_SESSION_NAME") })
	} else {
		endpoint := getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI")
		if relative := getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"); relative != "" {
			endpoint = ecsAgent + relative
		}
		if endpoint == "" {
			return cfg, invalid("aws_provider_scheme=ecs needs AWS_CONTAINER_CREDENTIALS_FULL_URI or AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")
		}
		provider = endpointcreds.New(endpoint, func(o *endpointcreds.Options) {
			o.AuthorizationToken = getenv("AWS_CONTAINER_AUTHORIZATION_TOKEN")
			if file := getenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"); file != "" {
				o.AuthorizationTokenProvider = endpointcreds.TokenProviderFunc(func() (string, error) {
					token, err := os.ReadFile(file)
					return string(token), err
				})
			}
		})
	}
	cfg.Credentials = aws.NewCredentialsCache(provider, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = 5 * time.Minute })
	return cfg, nil
}

// ecsAgent is where ECS gives a task its credentials.
const ecsAgent = "http://169.254.170.2"

// emptyPayloadHash is the SHA-256 of no bytes.
const emptyPayloadHash = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

func (d *s3Driver) sign(r *http.Request, endpoint *s3Endpoint, at time.Time, inSession bool) error {
	if d.credentials == nil {
		return nil
	}
	keys, err := d.keysFor(r, inSession)
	if err != nil {
		return err
	}
	payloadHash := cmp.Or(r.Header.Get("X-Amz-Content-Sha256"), emptyPayloadHash)
	r.Header.Set("X-Amz-Content-Sha256", payloadHash)
	return d.signer.SignHTTP(r.Context(), keys, r, payloadHash, endpoint.service, endpoint.region, at)
}

func (d *s3Driver) presign(ctx context.Context, key string, o PresignOptions) (string, error) {
	// A browser would not send the header that a requester-pays signature covers.
	if d.credentials == nil || d.requesterPays {
		return "", errCannotSign
	}
	endpoint, query := d.endpoint.Load(), o.responseOverrides()
	query.Set("X-Amz-Expires", strconv.Itoa(int(o.Lifetime.Seconds())))
	r, err := request{method: http.MethodGet, query: query}.toHTTP(ctx, endpoint.urlOf(key))
	if err != nil {
		return "", err
	}
	keys, err := d.keysFor(r, d.session != nil)
	if err != nil {
		return "", err
	}
	signed, _, err := d.signer.PresignHTTP(ctx, keys, r, "UNSIGNED-PAYLOAD", endpoint.service, endpoint.region, d.now())
	return signed, err
}

// keysFor returns the keys that sign r. A directory bucket's session has a header of its own for the token.
func (d *s3Driver) keysFor(r *http.Request, inSession bool) (aws.Credentials, error) {
	if inSession {
		keys, err := d.session.Retrieve(r.Context())
		r.Header.Set("X-Amz-S3session-Token", keys.SessionToken)
		keys.SessionToken = ""
		return keys, err
	}
	keys, err := d.credentials.Retrieve(r.Context())
	// The instance metadata service is the chain's last resort, so its silence means only that no credentials are set.
	if _, unsent := errors.AsType[*smithyhttp.RequestSendError](err); unsent && !strings.Contains(err.Error(), "ec2imds") {
		err = errTokenOutage
	}
	return keys, err
}

// newSessionCache calls CreateSession for a directory bucket (S3 Express), whose keys last five minutes.
func (d *s3Driver) newSessionCache() aws.CredentialsProvider {
	create := func(ctx context.Context) (aws.Credentials, error) {
		response, err := d.sendAs(ctx, request{method: http.MethodGet, query: url.Values{"session": {""}}}, false)
		if err != nil {
			return aws.Credentials{}, err
		}
		var reply struct {
			ID         string `xml:"Credentials>AccessKeyId"`
			Secret     string `xml:"Credentials>SecretAccessKey"`
			Token      string `xml:"Credentials>SessionToken"`
			Expiration string `xml:"Credentials>Expiration"`
		}
		if err := decodeReply(response, xml.Unmarshal, &reply); err != nil {
			return aws.Credentials{}, err
		}
		expires, err := parseTime(reply.Expiration)
		return aws.Credentials{
			AccessKeyID: reply.ID, SecretAccessKey: reply.Secret, SessionToken: reply.Token,
			CanExpire: true, Expires: expires.Add(-time.Duration(d.clockOffset.Load())),
		}, err
	}
	return aws.NewCredentialsCache(aws.CredentialsProviderFunc(create), func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute })
}

// now is the time by the store's clock, as far as it is known.
func (d *s3Driver) now() time.Time { return time.Now().Add(time.Duration(d.clockOffset.Load())) }

// maxClockSkew is the difference past which a refusal is put down to our clock.
const maxClockSkew = 4 * time.Minute

// correctClock adopts the store's clock if ours is far from it. It goes by the Date header, since a refused
// HEAD has no body to say RequestTimeTooSkewed.
func (d *s3Driver) correctClock(refusal *statusError, signedAt time.Time) bool {
	storeTime, err := parseTime(refusal.header.Get("Date"))
	refused := refusal.status == http.StatusForbidden || refusal.status == http.StatusBadRequest
	if !refused || err != nil || storeTime.Sub(signedAt).Abs() <= maxClockSkew {
		return false
	}
	d.clockOffset.Store(int64(time.Until(storeTime)))
	return true
}
