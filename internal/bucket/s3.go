package bucket

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	smithyendpoints "github.com/aws/smithy-go/endpoints"
	"github.com/aws/smithy-go/logging"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"
)

var (
	awsAccessKey     = spelled("aws_access_key_id", "access_key_id")
	awsSecretKey     = spelled("aws_secret_access_key", "secret_access_key")
	awsSessionToken  = spelled("aws_session_token", "aws_token", "session_token", "token")
	awsRegion        = spelled("aws_region", "aws_default_region", "region", "default_region")
	awsEndpoint      = spelled("aws_endpoint_url_s3", "aws_endpoint_url", "aws_endpoint", "endpoint_url", "endpoint")
	awsVirtualHosted = spelled("aws_virtual_hosted_style_request", "virtual_hosted_style_request")
	awsAnonymous     = spelled("aws_skip_signature", "skip_signature")
	awsRequestPayer  = spelled("aws_request_payer", "request_payer")
)

func openS3(ctx context.Context, name string, s *settings, c *client) (*cloud, error) {
	endpoint := s.endpoint(awsEndpoint, s.text(awsEndpoint))
	virtualHosted := s.flag(awsVirtualHosted)
	anonymous := s.flag(awsAnonymous)
	requesterPays := s.text(awsRequestPayer) == "requester" || s.flag(awsRequestPayer)
	if s.err != nil {
		return nil, s.err
	}
	cfg, err := awsConfig(ctx, s, anonymous)
	if err != nil {
		return nil, err
	}
	resolver := &s3Resolver{next: s3.NewDefaultEndpointResolverV2()}
	resolver.region.Store(cfg.Region)
	if endpoint != "" && virtualHosted {
		if resolver.bucketURL, err = url.Parse(endpoint); err != nil {
			return nil, err
		}
	}
	sdk := s3.NewFromConfig(cfg, func(o *s3.Options) {
		o.HTTPClient = c.recording
		o.Retryer = aws.NopRetryer{}
		o.RetryMaxAttempts = 0
		o.Logger = logging.Nop{}
		o.EndpointResolverV2 = resolver
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		if endpoint != "" {
			o.BaseEndpoint = &endpoint
		}
		o.UsePathStyle = o.BaseEndpoint != nil
		if requesterPays {
			o.APIOptions = append(o.APIOptions, smithyhttp.SetHeaderValue("X-Amz-Request-Payer", "requester"))
		}
	})
	opened, err := s3blob.OpenBucket(ctx, sdk, name, nil)
	if err != nil {
		return nil, err
	}
	b := &cloud{
		Bucket:   opened,
		relocate: resolver.relocate,
		statTag:  func(a *blob.Attributes) string { return a.ETag },
		listTag: func(entry *blob.ListObject) string {
			var listed types.Object
			entry.As(&listed)
			return aws.ToString(listed.ETag)
		},
	}
	// A browser would not send the header that a requester-pays signature covers.
	if !anonymous && !requesterPays {
		b.presign = func(ctx context.Context, key string, o PresignOptions) (string, error) {
			return opened.SignedURL(ctx, key, &blob.SignedURLOptions{Expiry: o.Lifetime, BeforeSign: func(as func(any) bool) error {
				var input *s3.GetObjectInput
				if as(&input) {
					input.ResponseContentType = unlessEmpty(o.ContentType)
					input.ResponseContentDisposition = unlessEmpty(o.ContentDisposition)
				}
				return nil
			}})
		}
	}
	return b, nil
}

func unlessEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// awsConfig leaves to the SDK's chain (profiles, SSO, web identity, container and instance roles) what no option settles.
func awsConfig(ctx context.Context, s *settings, anonymous bool) (aws.Config, error) {
	region := s.text(awsRegion)
	keys := s
	if s.givenAny(awsAccessKey) {
		// A key given as an option does not go with the session token of some other key in the environment.
		keys = &settings{given: s.given, getenv: func(string) string { return "" }}
	}
	id, secret := s.text(awsAccessKey), s.text(awsSecretKey)
	var provider aws.CredentialsProvider
	switch {
	case anonymous:
		provider = aws.AnonymousCredentials{}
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

// awsTokenOutage reports whether STS or SSO could not be reached. The instance metadata service is
// the chain's last resort, so its silence means only that no credentials are set.
func awsTokenOutage(err error) bool {
	_, unsent := errors.AsType[*smithyhttp.RequestSendError](err)
	return unsent && !strings.Contains(err.Error(), "ec2imds")
}

// s3Resolver sends requests to the bucket's real region, which S3 names when it refuses one sent elsewhere.
type s3Resolver struct {
	next   s3.EndpointResolverV2
	region atomic.Value
	// bucketURL is an endpoint that already names the bucket, as Lance's virtual-hosted ones do.
	bucketURL *url.URL
}

func (r *s3Resolver) ResolveEndpoint(ctx context.Context, parameters s3.EndpointParameters) (smithyendpoints.Endpoint, error) {
	region, _ := r.region.Load().(string)
	parameters.Region = &region
	endpoint, err := r.next.ResolveEndpoint(ctx, parameters)
	if err != nil {
		return endpoint, invalid("no S3 endpoint follows from this bucket name, region and endpoint")
	}
	if r.bucketURL != nil {
		endpoint.URI = *r.bucketURL
	}
	return endpoint, nil
}

var regionForm = regexp.MustCompile(`^[a-z0-9-]{1,32}$`)

func (r *s3Resolver) relocate(x *exchange) bool {
	region := x.header.Get("X-Amz-Bucket-Region")
	misdirected := []int{http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusBadRequest}
	if !slices.Contains(misdirected, x.status) || !regionForm.MatchString(region) {
		return false
	}
	r.region.Store(region)
	return true
}
