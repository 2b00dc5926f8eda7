package userapi

import "time"

// RouteVerifyBackup reads a whole backup, changes nothing, and answers with an empty object. It needs the right to
// create clusters/operations.
const RouteVerifyBackup = "POST /v1/projects/{project}/backups/{backup}/verify"

// The operator's routes for backups.
const (
	// RouteBackupSettings answers with the BackupSettings.
	RouteBackupSettings = "GET /v1/backups/settings"
	// RouteChangeBackups takes a BackupChange, and answers with the BackupSettings.
	RouteChangeBackups = "POST /v1/backups/settings"
	// RouteBackupKeys answers with the BackupKeys.
	RouteBackupKeys = "GET /v1/backups/keys"
	// RouteImportBackups creates objects for the backups that exist only in the store, and answers with an Imported.
	RouteImportBackups = "POST /v1/backups/import"
)

// BackupStore is where backups are kept.
type BackupStore struct {
	// Location is a directory on the service's host, or s3://BUCKET/PREFIX. Empty means the directory in the home.
	Location string `json:"location"`

	Endpoint  string `json:"endpoint,omitempty"`
	Region    string `json:"region,omitempty"`
	CA        string `json:"ca,omitempty"`
	AccessKey string `json:"accessKey,omitempty"`
	SecretKey string `json:"secretKey,omitempty"`
}

// BackupPolicy mirrors the API's backup policy, for backups of the management data.
type BackupPolicy struct {
	Schedule string `json:"schedule,omitempty"`
	Keep     int32  `json:"keep,omitempty"`
}

// BackupSettings hold no secret.
type BackupSettings struct {
	// Store receives new backups.
	Store BackupStore `json:"store"`
	// InHome reports whether Store is the directory in the home.
	InHome bool `json:"inHome"`
	// InCluster reports whether Store is the volume of an installation's store.
	InCluster bool `json:"inCluster,omitempty"`
	// Keys are the ids of the backup keys. The first key encrypts.
	Keys []string `json:"keys"`
	// KeyTaken reports whether the operator has been given the first key.
	KeyTaken   bool         `json:"keyTaken"`
	Management BackupPolicy `json:"management"`
	// ManagementInEffect is Management with its defaults filled in.
	ManagementInEffect BackupPolicy `json:"managementInEffect"`
	// Next is when the next backup of the management data is due.
	Next time.Time `json:"next,omitzero"`
}

// BackupChange changes only the settings that it sets.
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

// Imported reports the outcome for each backup file that had no object in the management API.
type Imported struct {
	Items []ImportedBackup `json:"items"`
}

// ImportedBackup is the outcome for one backup file.
type ImportedBackup struct {
	Project string `json:"project"`
	Name    string `json:"name"`
	Error   string `json:"error,omitempty"`
}
