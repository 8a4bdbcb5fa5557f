package bucket

import (
	"context"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// sharedS3Settings are those of the AWS variables and profiles that the SDK leaves to its S3 client.
type sharedS3Settings struct {
	endpoint                           string
	fips, dualStack, noExpressSessions bool
}

// awsConfigSource is the environment or a profile: config.EnvConfig or config.SharedConfig.
type awsConfigSource interface {
	GetIgnoreConfiguredEndpoints(context.Context) (ignore, found bool, err error)
	GetServiceBaseEndpoint(ctx context.Context, service string) (endpoint string, found bool, err error)
	GetUseFIPSEndpoint(context.Context) (state aws.FIPSEndpointState, found bool, err error)
	GetUseDualStackEndpoint(context.Context) (state aws.DualStackEndpointState, found bool, err error)
	GetS3DisableExpressAuth() (disable, found bool)
}

func readSharedS3Settings(ctx context.Context, cfg aws.Config) sharedS3Settings {
	s := sharedS3Settings{endpoint: aws.ToString(cfg.BaseEndpoint)}
	ignoreEndpoints := false
	// The first source that has a setting decides it, so it is read last.
	for _, each := range slices.Backward(cfg.ConfigSources) {
		source, ok := each.(awsConfigSource)
		if !ok {
			continue
		}
		if ignore, found, _ := source.GetIgnoreConfiguredEndpoints(ctx); found {
			ignoreEndpoints = ignore
		}
		if endpoint, found, _ := source.GetServiceBaseEndpoint(ctx, "S3"); found {
			s.endpoint = endpoint
		}
		if state, found, _ := source.GetUseFIPSEndpoint(ctx); found {
			s.fips = state == aws.FIPSEndpointStateEnabled
		}
		if state, found, _ := source.GetUseDualStackEndpoint(ctx); found {
			s.dualStack = state == aws.DualStackEndpointStateEnabled
		}
		if disable, found := source.GetS3DisableExpressAuth(); found {
			s.noExpressSessions = disable
		}
	}
	if ignoreEndpoints {
		s.endpoint = ""
	}
	return s
}

// An s3Address is all that decides a bucket's endpoint, other than its region.
type s3Address struct {
	bucket string
	// custom is the endpoint of a compatible store, or empty for AWS.
	custom string
	// customNamesBucket says that custom is the bucket's own URL, as Lance's virtual-hosted endpoints are.
	customNamesBucket bool
	fips, dualStack   bool
}

// An s3Endpoint is a bucket's URL, and the service and region that its signatures name.
type s3Endpoint struct{ url, service, region string }

func (e *s3Endpoint) urlOf(key string) string {
	if key == "" {
		return e.url
	}
	return e.url + "/" + escapePath(key)
}

const expressService = "s3express"

var (
	// hostableBucket is a name that can be a label of the host. One with dots would not match AWS's certificate.
	hostableBucket = regexp.MustCompile(`^[a-z0-9-]{3,63}$`)
	// directoryBucket is NAME--ZONE--x-s3 (S3 Express), or an access point for one.
	directoryBucket = regexp.MustCompile(`^[a-z0-9-]+--([a-z0-9]+(?:-[a-z0-9]+)+)--xa?-s3$`)
	// outpostsAlias names an access point on an Outpost. It holds the Outpost's id, after "o".
	outpostsAlias = regexp.MustCompile(`^[a-z0-9-]*([oe])([a-z0-9]{17})[a-z0-9]{25}--op-s3$`)
	hostLabels    = regexp.MustCompile(`^[A-Za-z0-9.-]+$`)

	errNoS3Endpoint = invalid("no S3 endpoint follows from this bucket name, region and endpoint")
)

func (a s3Address) resolve(ctx context.Context, region string) (*s3Endpoint, error) {
	if region == "aws-global" {
		region = "us-east-1"
	}
	e := &s3Endpoint{service: "s3", region: region}
	zone, outpost := directoryBucket.FindStringSubmatch(a.bucket), outpostsAlias.FindStringSubmatch(a.bucket)
	if zone != nil {
		e.service = expressService
	} else if outpost != nil {
		e.service = "s3-outposts"
	}
	var err error
	if a.custom != "" && (outpost == nil || a.customNamesBucket) {
		e.url, err = a.customURL(zone != nil)
		return e, err
	}

	domain, err := awsDomain(ctx, region)
	if err != nil || a.fips && strings.HasSuffix(domain, ".cn") {
		return nil, errNoS3Endpoint
	}
	var fips, dualStack string
	if a.fips {
		fips = "-fips"
	}
	if a.dualStack {
		dualStack = ".dualstack"
	}
	switch {
	case zone != nil:
		e.url = "https://" + a.bucket + ".s3express" + fips + "-" + zone[1] + dualStack + "." + domain
	case outpost != nil && outpost[1] == "e":
		e.url = "https://" + a.bucket + ".ec2.s3-outposts." + domain
	case outpost != nil:
		e.url = "https://" + a.bucket + ".op-" + outpost[2] + ".s3-outposts." + domain
	case hostableBucket.MatchString(a.bucket):
		e.url = "https://" + a.bucket + ".s3" + fips + dualStack + "." + domain
	default:
		e.url = "https://s3" + fips + dualStack + "." + domain + "/" + a.bucket
	}
	return e, nil
}

// customURL puts the bucket in the path, except that a directory bucket is only served at a host of its own.
func (a s3Address) customURL(isDirectoryBucket bool) (string, error) {
	base, err := url.Parse(strings.TrimRight(a.custom, "/"))
	if err != nil || base.Host == "" || a.fips || a.dualStack {
		return "", errNoS3Endpoint
	}
	if a.customNamesBucket {
		return base.String(), nil
	}
	if _, err := netip.ParseAddr(base.Hostname()); err != nil && isDirectoryBucket {
		base.Host = a.bucket + "." + base.Host
		return base.String(), nil
	}
	return base.String() + "/" + a.bucket, nil
}

// awsDomain gives such as "cn-north-1.amazonaws.com.cn". The SDK's table of partitions is private, but STS's
// endpoints come from it, and the credential chain links STS anyway.
func awsDomain(ctx context.Context, region string) (string, error) {
	if !hostLabels.MatchString(region) {
		return "", errNoS3Endpoint
	}
	endpoint, err := sts.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, sts.EndpointParameters{Region: &region})
	return strings.TrimPrefix(endpoint.URI.Host, "sts."), err
}
