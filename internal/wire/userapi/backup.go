package userapi

import "time"

// RouteVerifyBackup reads a whole backup, changes nothing, and answers with an empty object. It needs the right to create clusters/operations.
const RouteVerifyBackup = "POST /v1/projects/{project}/backups/{backup}/verify"

// The operator's routes for backups.
const (
	// RouteBackupSettings answers with the BackupSettings.
	RouteBackupSettings = "GET /v1/backups/settings"
	// RouteChangeBackups takes a BackupChange, and answers with the BackupSettings.
	RouteChangeBackups = "POST /v1/backups/settings"
	// RouteBackupKeys answers with the BackupKeys.
	RouteBackupKeys = "GET /v1/backups/keys"
	// RouteImportBackups records the backups that only the store knows, and answers with an Imported.
	RouteImportBackups = "POST /v1/backups/import"
)

// BackupStore is where backups are kept.
type BackupStore struct {
	// Location is a folder on the service's host, or s3://BUCKET/PREFIX. Empty stands for the folder in the home.
	Location string `json:"location"`

	Endpoint  string `json:"endpoint,omitempty"`
	Region    string `json:"region,omitempty"`
	CA        string `json:"ca,omitempty"`
	AccessKey string `json:"accessKey,omitempty"`
	SecretKey string `json:"secretKey,omitempty"`
}

// BackupPolicy is the API's, for the management data.
type BackupPolicy struct {
	Schedule string `json:"schedule,omitempty"`
	Keep     int32  `json:"keep,omitempty"`
}

// BackupSettings hold no secret.
type BackupSettings struct {
	// Store takes new backups.
	Store BackupStore `json:"store"`
	// InHome tells that it is the folder in the home.
	InHome bool `json:"inHome"`
	// InCluster tells that it is the volume of an installation's store.
	InCluster bool `json:"inCluster,omitempty"`
	// Keys are ids. The first key encrypts.
	Keys []string `json:"keys"`
	// KeyTaken tells that the first has been given to the operator.
	KeyTaken   bool         `json:"keyTaken"`
	Management BackupPolicy `json:"management"`
	// ManagementInEffect is that policy with its defaults filled in.
	ManagementInEffect BackupPolicy `json:"managementInEffect"`
	// Next is when the management data is due.
	Next time.Time `json:"next,omitzero"`
}

// BackupChange changes what it mentions.
type BackupChange struct {
	Store *BackupStore `json:"store,omitempty"`
	// AddKeys is a file of keys, which are then used for reading.
	AddKeys    string        `json:"addKeys,omitempty"`
	Management *BackupPolicy `json:"management,omitempty"`
}

// BackupKeys holds the file that the operator must keep.
type BackupKeys struct {
	File string `json:"file"`
}

// Imported tells what became of each file that had no record.
type Imported struct {
	Items []ImportedBackup `json:"items"`
}

// ImportedBackup is one of them.
type ImportedBackup struct {
	Project string `json:"project"`
	Name    string `json:"name"`
	Error   string `json:"error,omitempty"`
}
