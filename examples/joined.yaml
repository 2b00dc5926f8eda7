# A control plane for machines that join from anywhere. The traffic between them is encrypted.
# Start it with: sudo wetdock up -f joined.yaml --listen 0.0.0.0:7443 --advertise HOST:7443
# Then give each machine what "wetdock node token joined" prints.
apiVersion: wetdock.io/v1
kind: Cluster
metadata:
  name: joined
spec:
  nodes: 0
