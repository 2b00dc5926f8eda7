# wetdock kubeconfig >management.yaml
# terraform init && terraform apply
# terraform output -raw kubeconfig >cluster.yaml
# terraform destroy

terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes", version = "~> 3.0" }
  }
}

variable "management_kubeconfig" {
  type    = string
  default = "management.yaml"
}

variable "nodes" {
  type    = number
  default = 1
}

provider "kubernetes" {
  config_path = var.management_kubeconfig
}

resource "kubernetes_manifest" "cluster" {
  manifest = {
    apiVersion = "wetdock.io/v1"
    kind       = "Cluster"
    metadata   = { name = "by-terraform", namespace = "default" }
    spec       = { nodes = var.nodes }
  }

  wait {
    condition {
      type   = "Ready"
      status = "True"
    }
  }
}

data "kubernetes_secret_v1" "kubeconfig" {
  metadata {
    name      = "${kubernetes_manifest.cluster.manifest.metadata.name}-kubeconfig"
    namespace = kubernetes_manifest.cluster.manifest.metadata.namespace
  }
  depends_on = [kubernetes_manifest.cluster]
}

output "kubeconfig" {
  value     = data.kubernetes_secret_v1.kubeconfig.data["kubeconfig"]
  sensitive = true
}
