package bucket

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

var s3Provider = &provider{name: "S3", credentialsHint: "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE", open: openS3}

var (
	awsAccessKey      = defineOption("aws_access_key_id", "access_key_id")
	awsSecretKey      = defineOption("aws_secret_access_key", "secret_access_key")
	awsSessionToken   = defineOption("aws_session_token", "aws_token", "session_token", "token")
	awsRegion         = defineOption("aws_region", "aws_default_region", "region", "default_region")
	awsEndpoint       = defineOption("aws_endpoint_url_s3", "aws_endpoint_url", "aws_endpoint", "endpoint_url", "endpoint")
	awsVirtualHosted  = defineOption("aws_virtual_hosted_style_request", "virtual_hosted_style_request")
	awsAnonymous      = defineOption("aws_skip_signature", "skip_signature")
	awsRequestPayer   = defineOption("aws_request_payer", "request_payer")
	awsExpress        = clientOption("s3_express")
	awsProviderScheme = defineOption("aws_provider_scheme")
)

type s3Driver struct {
	client        *client
	address       s3Address
	requesterPays bool
	// express is set for a directory bucket, whose name may not show it.
	express bool

	signer      *v4.Signer
	credentials aws.CredentialsProvider // nil for a public bucket
	session     aws.CredentialsProvider // set for a directory bucket that uses sessions

	// These two change when a refusal shows them to be wrong.
	endpoint    atomic.Pointer[s3Endpoint]
	clockOffset atomic.Int64 // the store's time less ours, in nanoseconds
}

func openS3(ctx context.Context, name string, s *settings, c *client) (driver, error) {
	endpointOption := s.endpoint(awsEndpoint, s.text(awsEndpoint))
	virtualHosted := s.flag(awsVirtualHosted) && endpointOption != ""
	anonymous := s.flag(awsAnonymous)
	requesterPays := s.text(awsRequestPayer) == "requester" || s.flag(awsRequestPayer)
	express := s.flag(awsExpress)
	if s.err != nil {
		return nil, s.err
	}
	cfg, err := awsConfig(ctx, s, anonymous)
	if err != nil {
		return nil, err
	}
	shared := readSharedS3Settings(ctx, cfg)
	d := &s3Driver{
		client: c,
		address: s3Address{
			bucket: name, custom: cmp.Or(endpointOption, shared.endpoint), customNamesBucket: virtualHosted,
			fips: shared.fips, dualStack: shared.dualStack,
		},
		requesterPays: requesterPays,
		signer:        v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true }),
	}
	endpoint, err := d.address.resolve(ctx, cfg.Region)
	if err != nil {
		return nil, err
	}
	d.endpoint.Store(endpoint)
	d.express = express || endpoint.service == expressService || strings.HasSuffix(name, "--x-s3")
	if !anonymous {
		d.credentials = cfg.Credentials
		if endpoint.service == expressService && !shared.noExpressSessions {
			d.session = d.newSessionCache()
		}
	}
	return d, nil
}

func (d *s3Driver) send(ctx context.Context, r request) (*http.Response, error) {
	return d.sendAs(ctx, r, d.session != nil)
}

func (d *s3Driver) sendAs(ctx context.Context, r request, inSession bool) (*http.Response, error) {
	endpoint, signedAt := d.endpoint.Load(), d.now()
	out, err := r.toHTTP(ctx, endpoint.urlOf(r.key))
	if err != nil {
		return nil, err
	}
	if d.requesterPays {
		out.Header.Set("X-Amz-Request-Payer", "requester")
	}
	if err := d.sign(out, endpoint, signedAt, inSession); err != nil {
		return nil, err
	}
	// This is left unsigned, because proxies rewrite it. Without it, some stores compress and drop the length.
	out.Header.Set("Accept-Encoding", "identity")
	response, err := requireSuccess(d.client.Do(out))
	if refusal, ok := errors.AsType[*statusError](err); ok {
		refusal.corrected = d.correctRegion(ctx, refusal, endpoint) || d.correctClock(refusal, signedAt)
	}
	return response, err
}

var regionForm = regexp.MustCompile(`^[a-z0-9-]{1,32}$`)

// correctRegion moves to the bucket's real region, which S3 names when it refuses a request sent elsewhere.
func (d *s3Driver) correctRegion(ctx context.Context, refusal *statusError, used *s3Endpoint) bool {
	region := refusal.header.Get("X-Amz-Bucket-Region")
	misdirected := []int{http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusBadRequest}
	if !slices.Contains(misdirected, refusal.status) || !regionForm.MatchString(region) || region == used.region {
		return false
	}
	endpoint, err := d.address.resolve(ctx, region)
	if err != nil {
		return false
	}
	d.endpoint.Store(endpoint)
	return true
}

func (d *s3Driver) stat(ctx context.Context, key string) (entry, error) {
	return statByHead(ctx, d, key)
}

func (d *s3Driver) listsInNoOrder() bool { return d.express }

// list calls ListObjectsV2.
func (d *s3Driver) list(ctx context.Context, q listQuery) (page []entry, next string, err error) {
	var reply struct {
		XMLName  xml.Name
		Contents []struct {
			Key, ETag, LastModified string
			Size                    int64
		}
		CommonPrefixes        []struct{ Prefix string }
		IsTruncated           bool
		NextContinuationToken string
	}
	query := queryOf("list-type", "2", "prefix", q.prefix, "delimiter", q.delimiter, "continuation-token", q.token, "max-keys", strconv.Itoa(q.pageSize))
	if err := getXML(ctx, d, query, &reply); err != nil {
		return nil, "", err
	}
	// Compatible stores differ on the root's name, but an error or a web page must not pass for an empty folder.
	if root := reply.XMLName.Local; root == "Error" || root == "html" || reply.IsTruncated && reply.NextContinuationToken == "" {
		return nil, "", errMalformedReply
	}
	for _, object := range reply.Contents {
		modified, err := parseTime(object.LastModified)
		if err != nil {
			return nil, "", err
		}
		page = append(page, entry{key: object.Key, size: object.Size, modified: modified, version: object.ETag})
	}
	for _, folder := range reply.CommonPrefixes {
		page = append(page, entry{key: folder.Prefix, isPrefix: true})
	}
	return page, reply.NextContinuationToken, nil
}
