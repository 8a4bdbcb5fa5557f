package bucket

import (
	"strings"
	"testing"
)

func TestS3Endpoints(t *testing.T) {
	const outpost = "photos-o0b1d075431d83bebde8xz5w8ijx1qzlbp3i3kuse10--op-s3"
	for _, c := range []struct {
		address      s3Address
		region, want string // want is the service and the URL, with the bucket as B
	}{
		{s3Address{bucket: "photos"}, "eu-west-1", "s3 https://B.s3.eu-west-1.amazonaws.com"},
		{s3Address{bucket: "photos"}, "aws-global", "s3 https://B.s3.us-east-1.amazonaws.com"},
		{s3Address{bucket: "photos"}, "cn-north-1", "s3 https://B.s3.cn-north-1.amazonaws.com.cn"},
		{s3Address{bucket: "photos"}, "eusc-de-east-1", "s3 https://B.s3.eusc-de-east-1.amazonaws.eu"},
		{s3Address{bucket: "photos", fips: true, dualStack: true}, "us-gov-west-1", "s3 https://B.s3-fips.dualstack.us-gov-west-1.amazonaws.com"},
		{s3Address{bucket: "my.photos"}, "us-east-1", "s3 https://s3.us-east-1.amazonaws.com/B"},
		{s3Address{bucket: "Old_Photos"}, "us-east-1", "s3 https://s3.us-east-1.amazonaws.com/B"},
		{s3Address{bucket: "photos--usw2-az1--x-s3"}, "us-west-2", "s3express https://B.s3express-usw2-az1.us-west-2.amazonaws.com"},
		{s3Address{bucket: "photos--usw2-lax1-az1--xa-s3", fips: true}, "us-west-2", "s3express https://B.s3express-fips-usw2-lax1-az1.us-west-2.amazonaws.com"},
		{s3Address{bucket: outpost}, "us-east-1", "s3-outposts https://B.op-0b1d075431d83bebd.s3-outposts.us-east-1.amazonaws.com"},
		{s3Address{bucket: "photos", custom: "https://store.test:9/base/"}, "auto", "s3 https://store.test:9/base/B"},
		{s3Address{bucket: "photos", custom: "https://own.test", customNamesBucket: true}, "auto", "s3 https://own.test"},
		{s3Address{bucket: "photos--usw2-az1--x-s3", custom: "https://store.test"}, "us-west-2", "s3express https://B.store.test"},
		{s3Address{bucket: "photos", custom: "https://store.test", fips: true}, "us-east-1", ""},
		{s3Address{bucket: "photos", fips: true}, "cn-north-1", ""},
		{s3Address{bucket: "photos"}, "us east/1", ""},
	} {
		got := ""
		if e, err := c.address.resolve(t.Context(), c.region); err == nil {
			got = e.service + " " + strings.Replace(e.url, c.address.bucket, "B", 1)
		}
		if got != c.want {
			t.Errorf("%+v in %s: got %q, want %q", c.address, c.region, got, c.want)
		}
	}
}
