#!/bin/sh
# script.sh PROJECT: an operator's script that uses only what the released manual shows. It leaves nothing behind.
# It runs unchanged with each released wetdock on the PATH, and with today's, against today's service.
set -eux
export KUBECONFIG="$HOME/kubeconfig-$1"
in_project="wetdock --project $1"

wetdock project create "$1" --clusters 2 --external-addresses 1
wetdock project set "$1" --external-addresses unset
wetdock project grant "$1" carol --role member
wetdock project token "$1" ci --role viewer --ttl 1h | grep -q '^wetdock1\.'
wetdock project show "$1" | grep -q carol

$in_project cluster create web --deletion-protection
wetdock kubectl --context "wetdock-$1-web" create configmap greeting
$in_project cluster logs web etcd --lines 1 >/dev/null
$in_project cluster restrict web --from 127.0.0.0/8,203.0.113.0/24
$in_project cluster restrict web --off
$in_project cluster channel web stable --window "Sun 03:00-05:00" --pause
$in_project node token web --ttl 5m | grep -q '^wetdock1\.'

wetdock pool create "$1" --range 203.0.113.64-203.0.113.71 --grant "$1"
$in_project pool reserve "$1" 203.0.113.65
$in_project pool unreserve "$1" 203.0.113.65
wetdock pool delete "$1"
$in_project lb default internal
$in_project firewall allow --name office --cluster web --from 192.0.2.0/24
$in_project firewall remove office

$in_project backup schedule web "0 3 * * *" --keep 14
$in_project backup create web --name before-lunch
$in_project backup verify before-lunch
wetdock kubectl --context "wetdock-$1-web" delete configmap greeting
$in_project backup restore before-lunch --yes
wetdock kubectl --context "wetdock-$1-web" get configmap greeting
$in_project backup schedule web off
$in_project backup delete before-lunch --yes

$in_project cluster stop web
status=0
$in_project cluster delete web --yes || status=$?
test "$status" = 1 # It is protected.
$in_project cluster protect web --off
$in_project cluster delete web --yes
$in_project audit --lines 1000 | grep -q clusters
wetdock project revoke "$1" carol
wetdock project delete "$1" --yes
